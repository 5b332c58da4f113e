version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - gocritic
    - gocyclo
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gocyclo:
      min-complexity: 25
    # Imports point one way: cli, then agent and diagnose, then the rest.
    depguard:
      rules:
        shipped:
          files: ["**/cmd/**", "**/internal/**", "!$test"]
          deny:
            - pkg: github.com/slurm-tfe/slurm-tfe/test
              desc: nothing under test/ is linked into a program
        below-cli:
          files: ["**/internal/**", "!**/internal/cli/**", "!$test"]
          deny:
            - pkg: github.com/slurm-tfe/slurm-tfe/internal/cli
              desc: only cmd imports cli
            - pkg: github.com/slurm-tfe/slurm-tfe/internal/agent
              desc: only cli imports agent
            - pkg: github.com/slurm-tfe/slurm-tfe/internal/diagnose
              desc: only cli imports diagnose
        pure:
          list-mode: strict
          files: ["**/internal/pool/**", "**/internal/cluster/**", "**/internal/terraform/**", "**/internal/hostlist/**", "**/internal/schedule/**", "!$test"]
          allow:
            - cmp$
            - encoding/json$
            - errors$
            - fmt$
            - maps$
            - regexp$
            - slices$
            - strconv$
            - strings$
            - time$
            - github.com/slurm-tfe/slurm-tfe/internal/cluster
            - github.com/slurm-tfe/slurm-tfe/internal/fault
            - github.com/slurm-tfe/slurm-tfe/internal/hostlist
            - github.com/slurm-tfe/slurm-tfe/internal/schedule
            - github.com/slurm-tfe/slurm-tfe/internal/terraform
            - github.com/slurm-tfe/slurm-tfe/internal/text
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/slurm-tfe/slurm-tfe
