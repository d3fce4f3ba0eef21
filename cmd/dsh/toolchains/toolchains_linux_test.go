package toolchains

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// bench is a toolchain on a machine. Its tests share the machine, because a cold build
// cache is slow, and each takes a version of the dependency that no cache has seen.
type bench struct {
	toolchain
	*machine
	registry *registry
	versions int
}

func testToolchain(t *testing.T, tools toolchain) {
	dshtest.Slow(t, tools.packages)
	t.Parallel()
	b := &bench{toolchain: tools, machine: newMachine(t), registry: startRegistry(t, tools.plugins)}
	b.need(t, b.probe, b.packages)
	b.install(t)
	b.write(t, b.home, tools.settings.with("REGISTRY", b.registry.url))
	for _, backend := range []string{"bubblewrap", "landlock"} {
		t.Run(backend, func(t *testing.T) {
			b.useBackend(t, backend)
			t.Run("edits, builds, tests and commits", b.testTask)
			if b.offline != "" {
				t.Run("reuses the user's downloads and cannot change them", b.testOffline)
			}
			if b.installed != "" {
				t.Run("builds over the user's own install", b.testOverInstall)
			}
			if b.ralph {
				t.Run("verifies a Ralph run", b.testRalph)
			}
		})
	}
}

func (b *bench) start(t *testing.T) {
	b.versions++
	version := fmt.Sprint("1.0.", b.versions)
	b.newProject(t, b.sources.with("VERSION", version))
	b.registry.publish(b.publish(t, b.machine, b.registry.url, version))
}

func bash(command string) modeltest.Reply {
	return modeltest.Use("bash", map[string]any{"command": command, "description": "Run it", "timeoutMs": 240_000})
}

// fix is the replies that mend the source, and then the given ones.
func (b *bench) fix(then ...modeltest.Reply) []modeltest.Reply {
	return append([]modeltest.Reply{
		modeltest.Use("read", map[string]any{"file_path": b.source}),
		modeltest.Use("edit", map[string]any{"file_path": b.source, "old_string": "+ 1", "new_string": "+ 2"}),
	}, then...)
}

// task plays the replies, and returns the results of their calls.
func (m *machine) task(t *testing.T, replies ...modeltest.Reply) string {
	return m.dsh(t, func(r *modeltest.Request) modeltest.Reply {
		return modeltest.Steps(append(replies, modeltest.Say(strings.Join(r.Texts("tool"), "\n")))...)(r)
	}, "--profile", "headless", "mend it")
}

func (b *bench) testTask(t *testing.T) {
	b.start(t)
	results := b.task(t, b.fix(bash(b.build+" && "+b.test+" && git add -A && git commit -qm Mend"))...)
	require.Equal(t, "Mend\n", b.shell(t, "git log -1 --format=%s; git status --porcelain"), results)
	assert.True(t, b.registry.wasAsked())
	assert.NotContains(t, strings.ToLower(results), "warn")
	assert.NotRegexp(t, `(?m)^\.[^g]`, b.shell(t, "git ls-files"), "a cache was put in the project")
}

func (b *bench) testOffline(t *testing.T) {
	b.start(t)
	b.shell(t, b.download)
	b.registry.publish(nil)
	before := b.usersFiles(t)
	const tamper = `find -L "$XDG_CACHE_HOME/.." -xtype l -type f |
		while read -r f; do echo >>"$f"; done 2>&1 | tail -1`
	results := b.task(t, b.fix(bash(b.offline+" && "+b.test+" && echo PASSED"), bash(tamper))...)
	assert.Contains(t, results, "PASSED")
	assert.False(t, b.registry.wasAsked())
	assert.Regexp(t, "Read-only file system|Permission denied", results)
	assert.Equal(t, before, b.usersFiles(t))
}

func (b *bench) testOverInstall(t *testing.T) {
	b.start(t)
	b.shell(t, b.installed)
	require.NotEmpty(t, b.shell(t, "find . -type f -links +1"), "the install shares no file with the user's cache")
	before := b.usersFiles(t)
	const tamper = `find . \( -name index.js -o -name 'dep*.py' -o -name __init__.py \) -type f |
		while read -r f; do echo >>"$f" && echo TAMPERED; done`
	results := b.task(t, b.fix(bash(tamper), bash(b.build+" && "+b.test+" && echo PASSED"))...)
	assert.Regexp(t, "(?s)TAMPERED.*PASSED", results)
	assert.Equal(t, before, b.usersFiles(t))
}

// The first worker claims success without mending anything, so only the check can tell.
func (b *bench) testRalph(t *testing.T) {
	b.start(t)
	done := modeltest.Use("structured_output", map[string]any{
		"status": "complete", "summary": "done", "evidence": []string{"looked"}, "nextSteps": []string{}, "blocker": "",
	})
	output := b.dsh(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Mentions("wrong answer") {
			return modeltest.Steps(b.fix(done)...)(r)
		}
		return modeltest.Steps(bash(b.build), done)(r)
	}, "ralph", "mend it", "--verify", b.test)
	assert.Contains(t, output, "2 rounds")
	assert.NotContains(t, output, "not verified")
}

func TestAJobWritesTheSameCaches(t *testing.T) {
	m := newMachine(t)
	m.install(t)
	m.useBackend(t, "auto")
	job := map[string]any{"command": `mkdir "$GOCACHE"`, "description": "Run it", "run_in_background": true}
	results := m.task(t, modeltest.Use("bash", job),
		modeltest.Use("job_output", map[string]any{"job_id": "bash-1", "wait": true}), bash(`ls -d "$GOCACHE"`))
	assert.Regexp(t, `(?m)^`+m.home+`/.cache/dsh/.*/go-build$`, results)
}

func TestASettingLetsSecretsThrough(t *testing.T) {
	m := newMachine(t)
	m.install(t)
	m.useBackend(t, "auto")
	m.env = append(m.env, "NPM_TOKEN=npm", "GH_PAT=gh", "DB=db://u:p@h", "EDITOR=vi")
	const settings = "shell-env: {allow: ['NPM_*', DB, EDITOR, FILED]}"
	m.write(t, m.home+"/.dsh", files{"settings.yaml": settings, ".env": "FILED=x"})
	assert.Contains(t, m.task(t, bash("echo [$NPM_TOKEN,$GH_PAT,$DB,$EDITOR,$FILED]")), "[npm,,db://u:p@h,true,]")
}
