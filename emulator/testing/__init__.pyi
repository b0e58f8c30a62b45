from .budgets import cycle_budget as cycle_budget
from .conformance import check_vectors as check_vectors
from .instructions import InstructionResult as InstructionResult
from .instructions import run_instruction as run_instruction
