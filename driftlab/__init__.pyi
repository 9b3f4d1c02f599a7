from .plots import plot as plot
from .report.assembly import reproduce as reproduce
