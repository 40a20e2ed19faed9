_base_ = "./fgsim_taf_nwpu400_cpu.py"

# The default recipe's proposals, so the two share their cache.
proposals = dict(_delete_=True, type="SAM2", max_proposals=1500, windows_up_to=4096)
