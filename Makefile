# Every target installs the tools that it lacks, and says so first: see scripts/tools.

VERSION ?= $(shell scripts/version)
TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/bin:$(PATH)

PROGRAMS := slurm-tfe slurm-tfe-resume slurm-tfe-suspend slurm-tfe-resume-fail
# $(call go-build,FOLDER) builds the five static programs into FOLDER.
go-build = CGO_ENABLED=0 go build -trimpath -o $(1)/ \
	-ldflags '-s -w -X github.com/slurm-tfe/slurm-tfe/internal/cli.version=$(VERSION)' ./cmd/...

FUZZTIME ?= 30s
# The Slurm of Debian's testing suite. The acceptance tests run on it too.
NEW_SLURM := 26.05

.PHONY: build demo lab test test-systemd docs lint bench fuzz clean

build:
	$(call go-build,bin)

lab: DEMOFLAGS := -hold
demo lab: build
	@scripts/tools slurm
	@go build -o $(TOOLS)/demo ./test/demo
	@exec $(TOOLS)/demo -bin bin $(DEMOFLAGS)

# The labs mostly wait, so more of them than there are cores run side by side.
test:
	@scripts/tools slurm
	@scripts/tools --optional slurm-$(NEW_SLURM) accounting tofu eyaml sshd msmtp $(PACKAGING_TOOLS)
	@scripts/test $(NEW_SLURM) -parallel 8 -timeout 30m

# It boots systemd in a container, and so needs root.
test-systemd:
	@scripts/tools slurm nfpm rpm systemd-nspawn
	CI=true go test -count=1 -tags systemd -run UnderSystemd -v ./test/packaging

# It rewrites the generated sections of docs/reference, one package at a time, as they share pages.
docs:
	go test -p 1 ./internal/config ./internal/health ./packaging/manuals -run TestTheReference -update

# With these, it shares its compiled packages with the programs.
lint: export CGO_ENABLED = 0
lint: export GOFLAGS += -trimpath
lint: export GOGC = 400
lint:
	@scripts/tools golangci-lint actionlint
	golangci-lint run ./...
	go vet ./...
	actionlint

# The wait is measured on the new Slurm, the prolog on both, and the other parts on the machine's.
bench: build
ifeq ($(filter wait wait/%,$(ONLY)),)
	@scripts/tools slurm accounting
	go run ./test/bench -bin bin -only '$(ONLY)'
endif
ifeq ($(filter-out wait wait/%,$(ONLY)),)
	scripts/with-slurm $(NEW_SLURM) go run ./test/bench -bin bin -only '$(or $(ONLY),wait)' $(WAITFLAGS)
endif
ifeq ($(filter-out prolog,$(ONLY)),)
	scripts/with-slurm $(NEW_SLURM) go run ./test/bench -bin bin -only prolog
endif

fuzz:
	@scripts/fuzz $(FUZZTIME)

clean:
	rm -rf bin dist

include packaging/packaging.mk
