from .cli import InputError as InputError
from .plots import plot as plot
from .report.assembly import reproduce as reproduce
