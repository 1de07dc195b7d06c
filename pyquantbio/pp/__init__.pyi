from ._compare import compare as compare
from ._normalize import normalize as normalize
from ._pseudobulk import pseudobulk as pseudobulk
from ._remove_batch_effect import remove_batch_effect as remove_batch_effect
from ._remove_effects import remove_effects as remove_effects
