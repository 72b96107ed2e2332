# All that a build needs, for machines that are not Debian or Ubuntu. See docs/install.md.
name: lance-nd
channels:
  - conda-forge
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake >=3.22
  - ninja
  - pkg-config

  - blosc
  - bzip2
  - cli11
  - croaring
  - expat
  - fmt
  - hdf5
  - libcurl >=7.80
  - libdeflate
  - libhwy
  - liblzf
  - libnetcdf
  - lz4-c
  - nlohmann_json
  - openssl
  - protozero
  - udunits2
  - xxhash
  - zlib
  - zstd

  - python >=3.11
  - pyarrow >=25,<28
  - cftime >=1.6.4
  - numpy >=2.0.0
  - xarray >=2026.2.0
  - pip
  - pip:
      - nanobind>=3.1,<4
      - scikit-build-core>=1.2
