python: "3.11"
dependencies:
  - ./environment
