version: "2"
run:
  build-tags: [integration, dist, vm]
linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, misspell, modernize, nilerr, nolintlint, revive, rowserrcheck, sqlclosecheck, unconvert, unparam]
  settings:
    misspell:
      ignore-rules: [cancelled]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
