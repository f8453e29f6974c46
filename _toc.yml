format: jb-book
root: book/index
parts:
  - caption: Start
    chapters:
      - file: book/run
  - caption: Foundations
    numbered: 1
    chapters:
      - file: book/foundations/margin
      - file: book/foundations/soft-margin
      - file: book/foundations/kernels
      - file: book/foundations/two-views
  - caption: SVM_2K
    numbered: 1
    chapters:
      - file: book/method/primal
      - file: book/method/dual
      - file: book/method/kkt
      - file: book/method/solving-fast
      - file: book/method/many-views
  - caption: Theory
    numbered: 1
    chapters:
      - file: book/theory/rademacher
      - file: book/theory/disagreement
      - file: book/theory/computing
      - file: book/theory/bounds-in-practice
      - file: book/theory/canonical
  - caption: Experiment
    numbered: 1
    chapters:
      - file: book/experiment/features
      - file: book/experiment/classes/airplanes
      - file: book/experiment/classes/faces
      - file: book/experiment/classes/motorbikes
      - file: book/experiment/table1
      - file: book/experiment/specification
      - file: book/experiment/complexity
      - file: book/experiment/when-agreement-pays
      - file: book/experiment/defaults
      - file: book/experiment/verdict
  - caption: Using the library
    numbered: 1
    chapters:
      - file: book/using/own-data
      - file: book/using/own-images
  - caption: Reference
    chapters:
      - file: book/reference/notation
      - file: book/reference/paper-map
      - file: book/reference/errata
      - file: book/reference/api
      - file: book/reference/command
      - file: book/reference/formats
      - file: book/reference/contributing
      - file: book/reference/bibliography
