from mmwsod.proposals.by_name import generator_named
from mmwsod.proposals.from_file import ProposalFile
from mmwsod.proposals.sam import SAM2
from mmwsod.proposals.selective_search import SelectiveSearch
from mmwsod.proposals.source import ProposalGenerator, ProposalSource

__all__ = [
    "ProposalFile",
    "ProposalGenerator",
    "ProposalSource",
    "SAM2",
    "SelectiveSearch",
    "generator_named",
]
