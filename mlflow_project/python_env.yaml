python: "3.15"
dependencies:
  - ./environment
