from ._checks import Check as Check
from ._checks import checks as checks
from ._summary import summary as summary
from ._tables import tables as tables
from ._tables import write_workbook as write_workbook
from ._write import write as write
