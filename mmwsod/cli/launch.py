"""torchrun, without its own traceback under the message of the process that failed."""

import sys

from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
from torch.distributed.run import main

if __name__ == "__main__":
    try:
        main()
    except ChildFailedError as error:
        rank, failure = error.get_first_failure()
        sys.exit(
            f"mmwsod: process {rank} ended with status {failure.exitcode}, so all were stopped"
        )
