# Installs, packages and releases. See docs/install.md.

PACKAGING_TOOLS := curl nfpm rpm rpmlint systemd-analyze logrotate promtool puppet puppet-lint r10k

VERSION := $(VERSION)
RELEASE ?= 1
ARCHES ?= x86_64 aarch64
DIST ?= dist
WORK ?= $(DIST)/.work
SOURCE_DATE_EPOCH ?= $(shell scripts/version --time)
export SOURCE_DATE_EPOCH := $(SOURCE_DATE_EPOCH)

ARCH ?= $(shell uname -m)
PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),/etc,$(PREFIX)/etc)
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions

go-arch = $(patsubst x86_64,amd64,$(patsubst aarch64,arm64,$(1)))
sources = go.mod go.sum Makefile $(shell find cmd internal -type f ! -name '*_test.go' ! -path '*/testdata/*')
checksums = cd $(DIST) && sha256sum slurm-tfe* >SHA256SUMS

.PHONY: stage install uninstall rpm deb puppet-module source dist package-tools

# The programs and the manuals are real targets, so that after make stage,
# sudo make install needs no Go.
stage: $(WORK)/$(ARCH)/bin-$(VERSION) $(WORK)/manuals-$(VERSION)

.PRECIOUS: $(WORK)/%/bin-$(VERSION)
$(WORK)/%/bin-$(VERSION): $(sources)
	rm -rf $(WORK)/$*
	GOOS=linux GOARCH=$(call go-arch,$*) $(call go-build,$(WORK)/$*/bin)
	touch $@

$(WORK)/manuals-$(VERSION): $(sources) packaging/manuals/main.go
	rm -rf $(WORK)/manuals*
	CGO_ENABLED=0 go run -trimpath ./packaging/manuals $(WORK)/manuals $(VERSION)
	gzip -9n $(WORK)/manuals/man/*
	touch $@

install: private to = $(DESTDIR)$(PREFIX)
install: private rotation = $(DESTDIR)$(SYSCONFDIR)/logrotate.d/slurm-tfe
install: stage
	install -D -m 755 -t "$(to)/bin" $(addprefix $(WORK)/$(ARCH)/bin/,$(PROGRAMS))
	install -D -m 755 -t "$(to)/libexec/slurm-tfe" $(WORK)/$(ARCH)/bin/slurm-tfe-prolog packaging/prolog.sh
	install -m 755 packaging/prolog.sh "$(to)/bin/.slurm-tfe-prolog"
	mv "$(to)/bin/.slurm-tfe-prolog" "$(to)/bin/slurm-tfe-prolog"
	install -D -m 644 -t "$(to)/share/man/man1" $(WORK)/manuals/man/*
	install -D -m 644 -t "$(to)/share/bash-completion/completions" $(WORK)/manuals/bash/*
	install -D -m 644 -t "$(to)/share/fish/vendor_completions.d" $(WORK)/manuals/fish/*
	install -D -m 644 -t "$(DESTDIR)$(ZSHDIR)" $(WORK)/manuals/zsh/*
	install -D -m 644 -t "$(to)/share/slurm-tfe" packaging/slurm-tfe.yaml packaging/sendmail.conf packaging/prometheus/slurm-tfe.rules.yml
	install -D -m 644 -t "$(to)/lib/systemd/system" packaging/systemd/*
	sed -i 's|^ExecStart=/usr/|ExecStart=$(PREFIX)/|' "$(to)"/lib/systemd/system/slurm-tfe-*.service
	ln -sfn /etc/systemd/system/slurm-tfe-reconcile.service.d "$(to)/lib/systemd/system/slurm-tfe-follower.service.d"
	[ -e "$(rotation)" ] || install -D -m 644 packaging/logrotate/slurm-tfe "$(rotation)"

# It leaves bin/slurm-tfe-prolog, which says why.
uninstall: private to = $(DESTDIR)$(PREFIX)
uninstall: private rotation = $(DESTDIR)$(SYSCONFDIR)/logrotate.d/slurm-tfe
uninstall:
	for p in $(PROGRAMS); do \
		rm -f "$(to)/bin/$$p" "$(to)/share/bash-completion/completions/$$p" \
			"$(to)/share/fish/vendor_completions.d/$$p.fish" "$(DESTDIR)$(ZSHDIR)/_$$p"; \
	done
	rm -f "$(to)"/share/man/man1/slurm-tfe*.1.gz "$(to)"/lib/systemd/system/slurm-tfe-*
	rm -rf "$(to)/share/slurm-tfe" "$(to)/libexec/slurm-tfe"
	! cmp -s packaging/logrotate/slurm-tfe "$(rotation)" || rm "$(rotation)"

rpm: $(addprefix rpm-,$(ARCHES))
	$(checksums)

deb: $(addprefix deb-,$(ARCHES))
	$(checksums)

package-tools:
	@scripts/tools nfpm

# $(call package,FORMAT,FILE,INSTALL VARIABLES) packs what make install installs,
# but for the file that postinstall.sh writes.
# To rpm and dpkg it is a tilde that puts 1.0.0-rc1 before 1.0.0.
define package
rm -rf $(WORK)/$*/$(1)
$(MAKE) -s install VERSION=$(VERSION) ARCH=$* DESTDIR=$(WORK)/$*/$(1) PREFIX=/usr SYSCONFDIR=/etc $(3)
rm $(WORK)/$*/$(1)/usr/bin/slurm-tfe-prolog
mkdir -p $(DIST)
ROOT=$(WORK)/$*/$(1) ARCH=$(call go-arch,$*) VERSION='$(subst -,~,$(VERSION))' RELEASE=$(RELEASE) \
	nfpm package --config packaging/$(1)/nfpm.yaml --packager $(1) --target $(DIST)/$(2)
endef

rpm-%: package-tools $(WORK)/%/bin-$(VERSION) $(WORK)/manuals-$(VERSION)
	$(call package,rpm,slurm-tfe-$(VERSION)-$(RELEASE).$*.rpm,ZSHDIR=/usr/share/zsh/site-functions)

deb-%: package-tools $(WORK)/%/bin-$(VERSION) $(WORK)/manuals-$(VERSION)
	$(call package,deb,slurm-tfe_$(VERSION)-$(RELEASE)_$(call go-arch,$*).deb,ZSHDIR=/usr/share/zsh/vendor-completions)

# r10k unpacks a tarball as it is, so this one has no top folder.
puppet-module:
	rm -rf $(WORK)/puppet
	mkdir -p $(WORK) $(DIST)
	cp -R packaging/puppet $(WORK)/puppet
	cp LICENSE $(WORK)/puppet
	sed -i 's/"version": "0.0.0"/"version": "$(VERSION)"/' $(WORK)/puppet/metadata.json
	ls $(WORK)/puppet | tar -czf $(DIST)/slurm-tfe-puppet-$(VERSION).tar.gz -C $(WORK)/puppet --format=ustar --sort=name \
		--owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX --mtime=@$(SOURCE_DATE_EPOCH) -T -
	$(checksums)

source:
	@case $(VERSION) in *.dirty) echo "make source packs a commit, and files have changed since; commit them first" >&2; exit 1;; esac
	mkdir -p $(DIST)
	git archive --prefix=slurm-tfe-$(VERSION)/ -o $(DIST)/slurm-tfe-$(VERSION).tar.gz HEAD
	$(checksums)

dist: source rpm deb puppet-module
	$(checksums)
