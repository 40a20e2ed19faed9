Collections:
  - Name: WSOD
    README: configs/wsod/README.md

Models:
  - {Name: arms_mrn_dior, In Collection: WSOD, Config: configs/wsod/arms_mrn_dior.py}
  - {Name: arms_mrn_levir, In Collection: WSOD, Config: configs/wsod/arms_mrn_levir.py}
  - {Name: arms_mrn_no_regression_nwpu_turned, In Collection: WSOD, Config: configs/wsod/arms_mrn_no_regression_nwpu_turned.py}
  - {Name: arms_mrn_nwpu, In Collection: WSOD, Config: configs/wsod/arms_mrn_nwpu.py}
  - {Name: arms_mrn_nwpu_turned, In Collection: WSOD, Config: configs/wsod/arms_mrn_nwpu_turned.py}
  - {Name: arms_resnet18_nwpu_turned, In Collection: WSOD, Config: configs/wsod/arms_resnet18_nwpu_turned.py}
  - {Name: arms_vgg16_nwpu_turned, In Collection: WSOD, Config: configs/wsod/arms_vgg16_nwpu_turned.py}
  - {Name: csc_dior, In Collection: WSOD, Config: configs/wsod/csc_dior.py}
  - {Name: csc_nwpu, In Collection: WSOD, Config: configs/wsod/csc_nwpu.py}
  - {Name: default, In Collection: WSOD, Config: configs/wsod/default.py}
  - {Name: fgsim_baseline_nwpu, In Collection: WSOD, Config: configs/wsod/fgsim_baseline_nwpu.py}
  - {Name: fgsim_only_nwpu, In Collection: WSOD, Config: configs/wsod/fgsim_only_nwpu.py}
  - {Name: fgsim_taf_dior, In Collection: WSOD, Config: configs/wsod/fgsim_taf_dior.py}
  - {Name: fgsim_taf_nwpu, In Collection: WSOD, Config: configs/wsod/fgsim_taf_nwpu.py}
  - {Name: fgsim_taf_nwpu400, In Collection: WSOD, Config: configs/wsod/fgsim_taf_nwpu400.py}
  - {Name: fgsim_taf_voc07, In Collection: WSOD, Config: configs/wsod/fgsim_taf_voc07.py}
  - {Name: frozen_arms, In Collection: WSOD, Config: configs/wsod/frozen/arms.py}
  - {Name: frozen_csc, In Collection: WSOD, Config: configs/wsod/frozen/csc.py}
  - {Name: frozen_fgsim_taf, In Collection: WSOD, Config: configs/wsod/frozen/fgsim_taf.py}
  - {Name: frozen_mist, In Collection: WSOD, Config: configs/wsod/frozen/mist.py}
  - {Name: frozen_oicr, In Collection: WSOD, Config: configs/wsod/frozen/oicr.py}
  - {Name: frozen_pcl, In Collection: WSOD, Config: configs/wsod/frozen/pcl.py}
  - {Name: frozen_relative, In Collection: WSOD, Config: configs/wsod/frozen/relative.py}
  - {Name: frozen_wsddn, In Collection: WSOD, Config: configs/wsod/frozen/wsddn.py}
  - {Name: mist_dior, In Collection: WSOD, Config: configs/wsod/mist_dior.py}
  - {Name: mist_nwpu, In Collection: WSOD, Config: configs/wsod/mist_nwpu.py}
  - {Name: oicr_dior, In Collection: WSOD, Config: configs/wsod/oicr_dior.py}
  - {Name: oicr_mrn_nwpu_turned, In Collection: WSOD, Config: configs/wsod/oicr_mrn_nwpu_turned.py}
  - {Name: oicr_nwpu, In Collection: WSOD, Config: configs/wsod/oicr_nwpu.py}
  - {Name: pcl_dior, In Collection: WSOD, Config: configs/wsod/pcl_dior.py}
  - {Name: pcl_nwpu, In Collection: WSOD, Config: configs/wsod/pcl_nwpu.py}
  - {Name: taf_only_nwpu, In Collection: WSOD, Config: configs/wsod/taf_only_nwpu.py}
  - {Name: wsddn_dior, In Collection: WSOD, Config: configs/wsod/wsddn_dior.py}
  - {Name: wsddn_nwpu, In Collection: WSOD, Config: configs/wsod/wsddn_nwpu.py}
