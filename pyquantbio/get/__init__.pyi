from ._diagnostics import binned_percentiles as binned_percentiles
from ._diagnostics import goodness_of_fit as goodness_of_fit
from ._gene import gene as gene
from ._gene_effects import gene_effects as gene_effects
from ._gene_sets import gene_sets as gene_sets
from ._markers import markers as markers
from ._quantile_lines import quantile_lines as quantile_lines
from ._results import results as results
