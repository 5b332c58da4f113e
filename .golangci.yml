version: "2"

run:
  build-tags: [systemd]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - forbidigo
    - gocritic
    - gocyclo
    - intrange
    - lll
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
    # Reporting knows the work, the runs and the holds only by pool.Status and the summaries beside it.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(pool|runs|holds)\.\w*State\.(Work|Runs|Holds|ClusterHold|Failures|Shortfalls|Trouble|RunState|HoldState|InFlight|RunOf|Reversible|PhaseOfWork|Unblamed|Leftover|DestroyRun|Unapplied)$
          msg: use pool.Status, or a summary in internal/pool/summary.go
    gocritic:
      enabled-checks: [initClause, ruleguard]
      settings:
        ruleguard:
          rules: ${base-path}/scripts/lint_rules.go
          failOn: all
    gocyclo:
      min-complexity: 25
    lll:
      line-length: 120
      tab-width: 4
    # Imports point one way: cli, then request and doctor, then agent and diagnose, then the rest.
    depguard:
      rules:
        shipped:
          files: ["**/cmd/**", "**/internal/**", "!$test"]
          deny:
            - pkg: github.com/slurm-tfe/slurm-tfe/test
              desc: nothing under test/ is linked into a program
        below-cli:
          files: ["**/internal/**", "!**/internal/cli/**", "!**/internal/request/**", "!**/internal/doctor/**", "!$test"]
          deny:
            - pkg: github.com/slurm-tfe/slurm-tfe/internal/cli
              desc: only cmd imports cli
            - pkg: github.com/slurm-tfe/slurm-tfe/internal/agent
              desc: only cli and request import agent
            - pkg: github.com/slurm-tfe/slurm-tfe/internal/diagnose
              desc: only cli, request and doctor import diagnose
        doctor:
          files: ["**/internal/**", "!**/internal/cli/**", "!$test"]
          deny:
            - pkg: github.com/slurm-tfe/slurm-tfe/internal/doctor
              desc: only cli imports doctor
        below-doctor:
          files: ["**/internal/doctor/**", "!$test"]
          deny:
            - pkg: github.com/slurm-tfe/slurm-tfe/internal/agent
              desc: doctor changes nothing
        reporting:
          files:
            - "**/internal/cli/**"
            - "**/internal/diagnose/**"
            - "**/internal/doctor/**"
            - "**/internal/health/**"
            - "**/internal/metrics/**"
            - "**/internal/notify/**"
            - "**/internal/request/**"
            - "**/internal/usage/**"
            - "**/internal/waiting/**"
            - "!$test"
          deny:
            - pkg: github.com/slurm-tfe/slurm-tfe/internal/step
              desc: use pool.Status, or a summary in internal/pool/summary.go
            - pkg: github.com/slurm-tfe/slurm-tfe/internal/runs
              desc: use pool.Status, or a summary in internal/pool/summary.go
            - pkg: github.com/slurm-tfe/slurm-tfe/internal/holds
              desc: use pool.Status, or a summary in internal/pool/summary.go
        pure:
          list-mode: strict
          files:
            - "**/internal/audit/**"
            - "**/internal/backoff/**"
            - "**/internal/boots/**"
            - "**/internal/clock/**"
            - "**/internal/cluster/**"
            - "**/internal/event/**"
            - "**/internal/health/**"
            - "**/internal/holds/**"
            - "**/internal/hostlist/**"
            - "**/internal/orders/**"
            - "**/internal/pool/**"
            - "**/internal/reason/**"
            - "**/internal/room/**"
            - "**/internal/runs/**"
            - "**/internal/schedule/**"
            - "**/internal/snapshot/**"
            - "**/internal/step/**"
            - "**/internal/table/**"
            - "**/internal/tell/**"
            - "**/internal/terraform/**"
            - "**/internal/vm/**"
            - "**/internal/waiting/**"
            - "!$test"
          allow:
            - bufio$
            - bytes$
            - cmp$
            - encoding/json$
            - errors$
            - fmt$
            - io$
            - iter$
            - maps$
            - math$
            - path$
            - reflect$
            - regexp$
            - slices$
            - strconv$
            - strings$
            - sync$
            - time$
            - unicode$
            - github.com/slurm-tfe/slurm-tfe/internal/audit
            - github.com/slurm-tfe/slurm-tfe/internal/backoff
            - github.com/slurm-tfe/slurm-tfe/internal/boots
            - github.com/slurm-tfe/slurm-tfe/internal/clock
            - github.com/slurm-tfe/slurm-tfe/internal/cluster
            - github.com/slurm-tfe/slurm-tfe/internal/event
            - github.com/slurm-tfe/slurm-tfe/internal/fault
            - github.com/slurm-tfe/slurm-tfe/internal/health
            - github.com/slurm-tfe/slurm-tfe/internal/holds
            - github.com/slurm-tfe/slurm-tfe/internal/hostlist
            - github.com/slurm-tfe/slurm-tfe/internal/orders
            - github.com/slurm-tfe/slurm-tfe/internal/pool
            - github.com/slurm-tfe/slurm-tfe/internal/reason
            - github.com/slurm-tfe/slurm-tfe/internal/room
            - github.com/slurm-tfe/slurm-tfe/internal/runs
            - github.com/slurm-tfe/slurm-tfe/internal/schedule
            - github.com/slurm-tfe/slurm-tfe/internal/snapshot
            - github.com/slurm-tfe/slurm-tfe/internal/step
            - github.com/slurm-tfe/slurm-tfe/internal/table
            - github.com/slurm-tfe/slurm-tfe/internal/tell
            - github.com/slurm-tfe/slurm-tfe/internal/terraform
            - github.com/slurm-tfe/slurm-tfe/internal/text
            - github.com/slurm-tfe/slurm-tfe/internal/vm
  exclusions:
    presets:
      - std-error-handling
    rules:
      - linters: [forbidigo]
        path-except: ^internal/(cli|diagnose|doctor|health|metrics|notify|request|usage|waiting)/
      - linters: [forbidigo]
        path: _test\.go$

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/slurm-tfe/slurm-tfe
