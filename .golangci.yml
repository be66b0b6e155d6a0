version: "2"

run:
  build-tags: [e2e]

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/nodeboot/nodeboot]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocognit
    - gocritic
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
    - wastedassign
  settings:
    # Imports point down the layout table of docs/architecture.md. Each rule is one row of it. It denies the row's packages to
    # every file but those of the row itself and of the rows above, which it lists by their anchors.
    # A package that no rule names is in the bottom row.
    depguard:
      rules:
        commands:
          files:
            - &test "!$test"
            - &main "!${base-path}/{cmd,e2e,tools,internal/testing}/**"
            - &a "!${base-path}/internal/{cli,provider}/**"
          deny:
            - pkg: github.com/nodeboot/nodeboot/internal/cli
            - pkg: github.com/nodeboot/nodeboot/internal/provider
        outside:
          files: [*test, *main, *a, &b "!${base-path}/internal/{awsapi,helmexec,gitexec}/**"]
          deny:
            - pkg: github.com/nodeboot/nodeboot/internal/awsapi
            - pkg: github.com/nodeboot/nodeboot/internal/helmexec
            - pkg: github.com/nodeboot/nodeboot/internal/gitexec
        library:
          files: [*test, *main, *a, *b, &c "!${base-path}/*.go"]
          deny: [pkg: github.com/nodeboot/nodeboot$]
        diagnose:
          files: [*test, *main, *a, *b, *c, &d "!${base-path}/internal/diagnose/**"]
          deny: [pkg: github.com/nodeboot/nodeboot/internal/diagnose]
        edits:
          files: [*test, *main, *a, *b, *c, *d, &e "!${base-path}/internal/{fix,inplace,reread,estate}/**"]
          deny:
            - pkg: github.com/nodeboot/nodeboot/internal/fix
            - pkg: github.com/nodeboot/nodeboot/internal/inplace
            - pkg: github.com/nodeboot/nodeboot/internal/reread
            - pkg: github.com/nodeboot/nodeboot/internal/estate
        load:
          files: [*test, *main, *a, *b, *c, *d, *e, &f "!${base-path}/internal/load/**"]
          deny: [pkg: github.com/nodeboot/nodeboot/internal/load]
        views:
          files: [*test, *main, *a, *b, *c, *d, *e, *f, &g "!${base-path}/internal/{carrier,explain,compare,migrate,policy}/**"]
          deny:
            - pkg: github.com/nodeboot/nodeboot/internal/carrier
            - pkg: github.com/nodeboot/nodeboot/internal/explain
            - pkg: github.com/nodeboot/nodeboot/internal/compare
            - pkg: github.com/nodeboot/nodeboot/internal/migrate
            - pkg: github.com/nodeboot/nodeboot/internal/policy
        boot:
          files: [*test, *main, *a, *b, *c, *d, *e, *f, *g, &h "!${base-path}/internal/{boot,rules,purpose}/**"]
          deny:
            - pkg: github.com/nodeboot/nodeboot/internal/boot
            - pkg: github.com/nodeboot/nodeboot/internal/rules
            - pkg: github.com/nodeboot/nodeboot/internal/purpose
        distros:
          files: [*test, *main, *a, *b, *c, *d, *e, *f, *g, *h, &i "!${base-path}/internal/distro/**"]
          deny: [pkg: github.com/nodeboot/nodeboot/internal/distro]
        linux:
          files: [*test, *main, *a, *b, *c, *d, *e, *f, *g, *h, *i, &j "!${base-path}/internal/{shipped,linux}/**"]
          deny:
            - pkg: github.com/nodeboot/nodeboot/internal/shipped
            - pkg: github.com/nodeboot/nodeboot/internal/linux
        documents:
          files: [*test, *main, *a, *b, *c, *d, *e, *f, *g, *h, *i, *j,
            &k "!${base-path}/{spec,internal/node,internal/specfile,internal/project,internal/tflang}/**"]
          deny:
            - pkg: github.com/nodeboot/nodeboot/internal/node
            - pkg: github.com/nodeboot/nodeboot/internal/specfile
            - pkg: github.com/nodeboot/nodeboot/internal/project
            - pkg: github.com/nodeboot/nodeboot/internal/tflang
            - pkg: github.com/nodeboot/nodeboot/spec
        programs:
          files: [*test, *main, *a, *b, *c, *d, *e, *f, *g, *h, *i, *j, *k, &l "!${base-path}/internal/program/**"]
          deny: [pkg: github.com/nodeboot/nodeboot/internal/program]
        tables:
          files: [*test, *main, *a, *b, *c, *d, *e, *f, *g, *h, *i, *j, *k, *l,
            &m "!${base-path}/internal/{userdata,deflate,cluster,instance,ami}/**"]
          deny:
            - pkg: github.com/nodeboot/nodeboot/internal/userdata
            - pkg: github.com/nodeboot/nodeboot/internal/deflate
            - pkg: github.com/nodeboot/nodeboot/internal/cluster
            - pkg: github.com/nodeboot/nodeboot/internal/instance
            - pkg: github.com/nodeboot/nodeboot/internal/ami
        sdk:
          files: ["$all", "!$test", "!${base-path}/internal/awsapi/**"]
          deny:
            - pkg: github.com/aws/
              desc: only internal/awsapi talks to AWS
    forbidigo:
      forbid:
        - pattern: ^rapid\.(Check|MakeCheck)$
          msg: use seeded.Check, so that every run gives the same verdict
    gocognit:
      min-complexity: 30
    lll:
      line-length: 130
      tab-width: 2
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      # Test inputs are often single long lines of user data.
      - path: _test\.go
        linters: [lll]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
