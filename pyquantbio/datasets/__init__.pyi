from ._golub import golub as golub
from ._simulate_counts import simulate_counts as simulate_counts
from ._simulate_design import simulate_design as simulate_design
from ._simulate_tissues import simulate_tissues as simulate_tissues
