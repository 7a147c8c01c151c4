# OpenNMT-py 3.5.1 on a torch that it was released for. Create it from the repository's root:
#   micromamba create -f environment.yml
name: simor
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - torch==2.1.2 # conda's would have no CUDA if this is built where there is no GPU
      - OpenNMT-py==3.5.1
      - numpy<2
      - pyarrow<26 # for NumPy 1
      - transformers<4.52 # later ones refuse the WMT19 models' .bin files on this torch
      - peft<0.17 # for that transformers
      - --editable .
