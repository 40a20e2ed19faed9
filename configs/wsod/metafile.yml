Collections:
  - Name: WSOD
    README: configs/wsod/README.md

Models:
  - {Name: default, In Collection: WSOD, Config: configs/wsod/default.py}
  - {Name: fgsim_baseline_nwpu, In Collection: WSOD, Config: configs/wsod/fgsim_baseline_nwpu.py}
  - {Name: fgsim_only_nwpu, In Collection: WSOD, Config: configs/wsod/fgsim_only_nwpu.py}
  - {Name: fgsim_taf_dior, In Collection: WSOD, Config: configs/wsod/fgsim_taf_dior.py}
  - {Name: fgsim_taf_nwpu, In Collection: WSOD, Config: configs/wsod/fgsim_taf_nwpu.py}
  - {Name: fgsim_taf_nwpu400, In Collection: WSOD, Config: configs/wsod/fgsim_taf_nwpu400.py}
  - {Name: fgsim_taf_voc07, In Collection: WSOD, Config: configs/wsod/fgsim_taf_voc07.py}
  - {Name: taf_only_nwpu, In Collection: WSOD, Config: configs/wsod/taf_only_nwpu.py}
