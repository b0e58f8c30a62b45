from . import AscendC as AscendC
from . import asc as asc
from . import compat as compat
from . import kernels as kernels
from . import ops as ops
from . import testing as testing
from .errors import Diagnostic as Diagnostic
from .errors import InputError as InputError
from .errors import InternalError as InternalError
from .errors import KernelError as KernelError
from .errors import Location as Location
from .jit.decorator import JITFunction as JITFunction
from .report import Report as Report
from .report.model import Profile as Profile
from .runtime.device import Device as Device
from .runtime.device import Limits as Limits
from .runtime.device import collect_reports as collect_reports
from .runtime.device import current_device as current_device
from .runtime.placeholder import Placeholder as Placeholder
from .runtime.placeholder import placeholder as placeholder
from .testing import run_instruction as run_instruction
from .tuning import Ranking as Ranking
from .tuning import compare as compare
from .tuning import tune as tune
from .tuning.ranking import Candidate as Candidate
from .workbench.machine import Machine as Machine

__version__: str
