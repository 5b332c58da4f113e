# make rpm sets the variables. The programs are static, so one package serves EL9
# and EL10. It requires no Slurm package, as Slurm often lives in /opt.
name: slurm-tfe
arch: ${ARCH}
version: ${VERSION}
version_schema: none
release: ${RELEASE}
maintainer: slurm-tfe maintainers
homepage: https://github.com/slurm-tfe/slurm-tfe
license: Apache-2.0
description: |-
  Creates and destroys the cloud nodes that Slurm asks for, through runs in a
  Terraform Cloud workspace, and says why when it cannot.
recommends:
  - logrotate
rpm:
  summary: Slurm autoscaler for Terraform Cloud
  group: System Environment/Daemons
  buildhost: localhost
contents:
  - {src: "${ROOT}/usr/bin", dst: /usr/bin, type: tree, expand: true}
  - {src: "${ROOT}/usr/lib", dst: /usr/lib, type: tree, expand: true}
  - {src: "${ROOT}/usr/libexec", dst: /usr/libexec, type: tree, expand: true}
  - {src: "${ROOT}/usr/share/bash-completion", dst: /usr/share/bash-completion, type: tree, expand: true}
  - {src: "${ROOT}/usr/share/fish", dst: /usr/share/fish, type: tree, expand: true}
  - {src: "${ROOT}/usr/share/slurm-tfe", dst: /usr/share/slurm-tfe, type: tree, expand: true}
  - {src: "${ROOT}/usr/share/zsh", dst: /usr/share/zsh, type: tree, expand: true}
  - {src: "${ROOT}/etc/logrotate.d/slurm-tfe", dst: /etc/logrotate.d/slurm-tfe, type: config|noreplace, expand: true}
  - {dst: /usr/share/licenses/slurm-tfe, type: dir}
  - {src: LICENSE, dst: /usr/share/licenses/slurm-tfe/LICENSE, type: license, file_info: {mode: 0644}}
  # The type doc takes no pattern. A test checks that no page is missing.
  - {src: "${ROOT}/usr/share/man/man1/slurm-tfe-doctor.1.gz", dst: /usr/share/man/man1/slurm-tfe-doctor.1.gz, type: doc, expand: true}
  - {src: "${ROOT}/usr/share/man/man1/slurm-tfe-history.1.gz", dst: /usr/share/man/man1/slurm-tfe-history.1.gz, type: doc, expand: true}
  - {src: "${ROOT}/usr/share/man/man1/slurm-tfe-init.1.gz", dst: /usr/share/man/man1/slurm-tfe-init.1.gz, type: doc, expand: true}
  - {src: "${ROOT}/usr/share/man/man1/slurm-tfe-keep.1.gz", dst: /usr/share/man/man1/slurm-tfe-keep.1.gz, type: doc, expand: true}
  - {src: "${ROOT}/usr/share/man/man1/slurm-tfe-pause.1.gz", dst: /usr/share/man/man1/slurm-tfe-pause.1.gz, type: doc, expand: true}
  - {src: "${ROOT}/usr/share/man/man1/slurm-tfe-probe.1.gz", dst: /usr/share/man/man1/slurm-tfe-probe.1.gz, type: doc, expand: true}
  - {src: "${ROOT}/usr/share/man/man1/slurm-tfe-reconcile.1.gz", dst: /usr/share/man/man1/slurm-tfe-reconcile.1.gz, type: doc, expand: true}
  - {src: "${ROOT}/usr/share/man/man1/slurm-tfe-recover.1.gz", dst: /usr/share/man/man1/slurm-tfe-recover.1.gz, type: doc, expand: true}
  - {src: "${ROOT}/usr/share/man/man1/slurm-tfe-resume-fail.1.gz", dst: /usr/share/man/man1/slurm-tfe-resume-fail.1.gz, type: doc, expand: true}
  - {src: "${ROOT}/usr/share/man/man1/slurm-tfe-resume.1.gz", dst: /usr/share/man/man1/slurm-tfe-resume.1.gz, type: doc, expand: true}
  - {src: "${ROOT}/usr/share/man/man1/slurm-tfe-status.1.gz", dst: /usr/share/man/man1/slurm-tfe-status.1.gz, type: doc, expand: true}
  - {src: "${ROOT}/usr/share/man/man1/slurm-tfe-suspend.1.gz", dst: /usr/share/man/man1/slurm-tfe-suspend.1.gz, type: doc, expand: true}
  - {src: "${ROOT}/usr/share/man/man1/slurm-tfe-unpause.1.gz", dst: /usr/share/man/man1/slurm-tfe-unpause.1.gz, type: doc, expand: true}
  - {src: "${ROOT}/usr/share/man/man1/slurm-tfe-usage.1.gz", dst: /usr/share/man/man1/slurm-tfe-usage.1.gz, type: doc, expand: true}
  - {src: "${ROOT}/usr/share/man/man1/slurm-tfe-version.1.gz", dst: /usr/share/man/man1/slurm-tfe-version.1.gz, type: doc, expand: true}
  - {src: "${ROOT}/usr/share/man/man1/slurm-tfe-warm.1.gz", dst: /usr/share/man/man1/slurm-tfe-warm.1.gz, type: doc, expand: true}
  - {src: "${ROOT}/usr/share/man/man1/slurm-tfe-why.1.gz", dst: /usr/share/man/man1/slurm-tfe-why.1.gz, type: doc, expand: true}
  - {src: "${ROOT}/usr/share/man/man1/slurm-tfe.1.gz", dst: /usr/share/man/man1/slurm-tfe.1.gz, type: doc, expand: true}
scripts:
  postinstall: packaging/postinstall.sh
  preremove: packaging/rpm/preremove.sh
  postremove: packaging/postremove.sh
