from mmwsod.cli.main import main

__all__ = ["main"]
