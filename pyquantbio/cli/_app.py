"""The program, and how errors and warnings reach the console."""

import signal
import warnings
from typing import Any

import click

from pyquantbio import __version__
from pyquantbio.cli import _convert, _demo, _doctor, _markers, _test, _verify
from pyquantbio.cli._advice import with_flags
from pyquantbio.errors import PyQuantBioError, PyQuantBioWarning


class _Program(click.Group):
    def invoke(self, context: click.Context) -> Any:
        shown = set()

        def spelt(message: object) -> str:
            return with_flags(str(message), self.commands[context.invoked_subcommand or ""])

        def show(message: Warning | str, *_: Any) -> None:
            if str(message) not in shown:
                shown.add(str(message))
                click.secho(f"Warning: {spelt(message)}", err=True, fg="yellow")

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a library's deprecations mean nothing at the command line
            warnings.simplefilter("always", PyQuantBioWarning)
            warnings.showwarning = show  # type: ignore[assignment]
            try:
                return super().invoke(context)
            except PyQuantBioError as error:
                raise click.ClickException(spelt(error)) from error
            except MemoryError as error:
                raise click.ClickException("Out of memory. Use fewer samples, or --n-jobs 1.") from error
            except KeyboardInterrupt as stopped:
                click.echo("Interrupted. No file is half-written.", err=True)
                context.exit(128 + next(iter(stopped.args), signal.SIGINT))


@click.group(cls=_Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="pyquantbio")
def main() -> None:
    """Find expression biomarkers, with numbers from R's limma and quantreg.

    \b
    Examples:
      pyquantbio demo
      pyquantbio markers targets.txt --group liver -o liver
      pyquantbio test cells.h5ad --groupby condition --random donor -o condition
      pyquantbio verify liver
    """


for _command in (_markers.markers, _test.test, _verify.verify, _convert.convert, _demo.demo, _doctor.doctor):
    main.add_command(_command)
