Import:
  - configs/wsod/metafile.yml
