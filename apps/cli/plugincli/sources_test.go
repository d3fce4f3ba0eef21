package plugincli_test

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

type object = map[string]any

// startRegistry runs a program whose config is made for a directory and an address, and returns those.
func startRegistry(t *testing.T, program, verb, config string) (dir, address string) {
	dshtest.Slow(t, program)
	if _, err := exec.LookPath(program); err != nil && os.Getenv("DSH_TEST_REGISTRIES") != "1" {
		t.Skipf("install %s; DSH_TEST_REGISTRIES=1 insists", program)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	dir, address = t.TempDir(), free.Addr().String()
	require.NoError(t, free.Close())
	put(t, dir, files{"config.yml": fmt.Sprintf(config, dir, address)})
	server := exec.Command(program, verb, filepath.Join(dir, "config.yml"))
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		assert.NoError(t, server.Process.Kill())
		_ = server.Wait() // It was killed.
	})
	dshtest.Eventually(t, func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	}, program+" listens")
	return dir, address
}

// send makes a request that must succeed.
func send(t *testing.T, method, address, body string, header http.Header) (http.Header, []byte) {
	request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	require.NoError(t, err)
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Less(t, response.StatusCode, 300, "%s", answer)
	return response.Header, answer
}

func digest(data string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(data))) }

func TestAddFromAURL(t *testing.T) {
	t.Parallel()
	w, dir, module := newWorld(t), t.TempDir(), release("x", "1")
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	outside := filepath.Join(t.TempDir(), "escaped")
	whole := tarball(t, files{"x.wasm": module})
	put(t, dir, files{
		"x-1.0.wasm": module, "cut.tgz": whole[:len(whole)/2], "page": "<html>Sign in</html>",
		"escape.tgz": tarball(t, files{"x.wasm": module, strings.Repeat("../", 20) + outside: "here"}),
	})
	w.changesNothing("404", "plugin", "add", server.URL+"/none.wasm")
	w.changesNothing("not a WebAssembly module", "plugin", "add", server.URL+"/page")
	w.changesNothing("damaged", "plugin", "add", server.URL+"/cut.tgz")
	w.changesNothing("leaves the archive", "plugin", "add", server.URL+"/escape.tgz")
	assert.NoFileExists(t, outside)
	w.changesNothing("integrity check failed", "plugin", "add", server.URL+"/x-1.0.wasm#sha256="+digest("other"))

	w.ok("plugin", "add", strings.Replace(server.URL, "//", "//ada:secret@", 1)+"/x-1.0.wasm")
	assert.Equal(t, "1", w.answer("x"))
	assert.NotContains(t, w.setUp()["plugins.lock"], "secret")
	put(t, dir, files{"x-1.0.wasm": release("x", "tampered")})
	w.newMachine().changesNothing("integrity check failed", "plugin", "sync")
}

func TestAddFromGit(t *testing.T) {
	t.Parallel()
	w, root := newWorld(t), t.TempDir()
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
		cmd.Dir, cmd.Env = root, w.Env
		printed, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", printed)
		return strings.TrimSpace(string(printed))
	}
	commit := func(answer string) {
		put(t, root, files{"plugins/hi/package.json": `{"name": "dsh-hi"}`, "plugins/hi/index.ts": script("hi", answer)})
		git("add", ".")
		git("commit", "-m", answer)
	}
	git("init")
	commit("'first'")
	git("tag", "v1")
	server := httptest.NewServer(&cgi.Handler{
		Path: filepath.Join(git("--exec-path"), "git-http-backend"), Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"},
	})
	defer server.Close()
	address := "git+" + server.URL + "/.git#"
	w.changesNothing("no branch, tag or commit v9", "plugin", "add", address+"v9&path:plugins/hi")
	w.ok("plugin", "add", address+"v1&path:plugins/hi")
	assert.Contains(t, w.setUp()["plugins.lock"], git("rev-parse", "HEAD"))

	commit("'second'")
	assert.Contains(t, w.ok("plugin", "update"), "up to date")
	git("tag", "--force", "v1")
	other := w.newMachine()
	other.ok("plugin", "sync")
	assert.Equal(t, "first", other.answer("hi"), "a moved tag does not move the lock")
	assert.Equal(t, w.setUp(), other.setUp())
	commit("'third'")
	w.ok("plugin", "update", "hi", "--latest")
	assert.Equal(t, "third", w.answer("hi"))
}

func TestAddFromNpm(t *testing.T) {
	t.Parallel()
	const config = `{storage: %[1]s/storage, listen: '%[2]s', auth: {htpasswd: {file: %[1]s/users}}, web: {enable: false},
  packages: {'**': {access: $authenticated, publish: $authenticated}}, log: {type: stdout, level: error}}`
	dir, address := startRegistry(t, "verdaccio", "--config", config)
	w, registry, header := newWorld(t), "http://"+address+"/", http.Header{"Content-Type": {"application/json"}}
	_, answer := send(t, "PUT", registry+"-/user/org.couchdb.user:test", `{"name": "test", "password": "password"}`, header)
	login, err := jsonx.Decode[map[string]string](answer)
	require.NoError(t, err)
	header.Set("Authorization", "Bearer "+login["token"])
	marker := filepath.Join(t.TempDir(), "ran")
	publish := func(name, version string, dependencies object, code string) {
		manifest := object{"name": name, "version": version, "dependencies": dependencies,
			"scripts": object{"preinstall": "touch " + marker, "postinstall": "touch " + marker, "prepare": "touch " + marker}}
		archive := tarball(t, files{"package.json": string(jsonx.Must(manifest)), "index.js": code})
		file := filepath.Base(name) + "-" + version + ".tgz"
		manifest["dist"] = object{"tarball": registry + name + "/-/" + file, "shasum": fmt.Sprintf("%x", sha1.Sum([]byte(archive)))}
		send(t, "PUT", registry+strings.Replace(name, "/", "%2f", 1), string(jsonx.Must(object{
			"name": name, "dist-tags": object{"latest": version}, "versions": object{version: manifest},
			"_attachments": object{file: object{"data": base64.StdEncoding.EncodeToString([]byte(archive)), "length": len(archive)}},
		})), header)
	}
	word := func(version string) { publish("word", version, object{}, "module.exports = '"+version+"'") }
	word("1.0.0")
	word("2.0.0")
	publish("phrase", "1.0.0", object{"word": "^2"}, "module.exports = require('word')")
	code := "import word from 'word'\nimport phrase from 'phrase'\n" + script("hi", "word + ' ' + phrase")
	publish("@team/dsh-hi", "1.0.0", object{"word": "^1.0.0", "phrase": "*", "@deepseek-ai/dsh-tools": "*"}, code)

	env := []string{"npm_config_userconfig=" + filepath.Join(dir, "npmrc"), "TOKEN=" + login["token"]}
	w.Env = append(w.Env, env...)
	put(t, dir, files{"npmrc": "registry=" + registry})
	w.changesNothing("check the token", "plugin", "add", "@team/dsh-hi")
	put(t, dir, files{"npmrc": "\ufeffregistry=" + registry + "\r\n//" + address + "/:_authToken=${TOKEN}\r\n"})
	w.changesNothing("no version matches", "plugin", "add", "@team/dsh-hi@2")
	w.ok("plugin", "add", "npm:@team/dsh-hi@^1")
	assert.Equal(t, "1.0.0 2.0.0", w.answer("hi"))
	assert.NoFileExists(t, marker)
	assert.NotContains(t, w.setUp()["plugins.lock"], login["token"])

	word("1.1.0")
	other := w.newMachine(env...)
	other.ok("plugin", "sync")
	assert.Equal(t, w.setUp(), other.setUp())
	w.ok("plugin", "update")
	assert.Equal(t, "1.1.0 2.0.0", w.answer("hi"))

	put(t, w.Cwd, files{"own/package.json": `{"dependencies": {"word": "2"}}`, "own/index.js": "import word from 'word'\n" + script("own", "word")})
	w.ok("plugin", "add", "own")
	assert.Equal(t, "2.0.0", w.answer("own"))
	assert.NoDirExists(t, filepath.Join(w.Cwd, "own", "node_modules"))

	put(t, dir, files{"storage/word/word-2.0.0.tgz": tarball(t, files{"package.json": "{}", "index.js": "module.exports = 'tampered'"})})
	w.changesNothing("word@2.0.0: the integrity check failed", "plugin", "add", "@team/dsh-hi")
}

func TestAddFromAnOCIRegistry(t *testing.T) {
	t.Parallel()
	const config = `{version: 0.1, storage: {filesystem: {rootdirectory: %s}}, http: {addr: '%s'}, log: {level: error}}`
	dir, address := startRegistry(t, "docker-registry", "serve", config)
	w, repository := newWorld(t), "http://"+address+"/v2/team/x/"
	upload := func(mediaType, data string) object {
		started, _ := send(t, "POST", repository+"blobs/uploads/", "", http.Header{})
		send(t, "PUT", started.Get("Location")+"&digest=sha256:"+digest(data), data, http.Header{})
		return object{"mediaType": mediaType, "digest": "sha256:" + digest(data), "size": len(data)}
	}
	push := func(module string) {
		const kind = "application/vnd.oci.image.manifest.v1+json"
		manifest := object{"schemaVersion": 2, "mediaType": kind,
			"config": upload("application/vnd.wasm.config.v0+json", "{}"), "layers": []object{upload("application/wasm", module)}}
		send(t, "PUT", repository+"manifests/stable", string(jsonx.Must(manifest)), http.Header{"Content-Type": {kind}})
	}
	push(release("x", "1"))
	w.changesNothing("404", "plugin", "add", "oci://"+address+"/team/x:none")
	w.ok("plugin", "add", "oci://"+address+"/team/x:stable")

	second := release("x", "2")
	push(second)
	other := w.newMachine()
	other.ok("plugin", "sync")
	assert.Equal(t, "1", other.answer("x"))

	blob := "docker/registry/v2/blobs/sha256/" + digest(second)[:2] + "/" + digest(second) + "/data"
	put(t, dir, files{blob: release("x", "6")})
	w.changesNothing("integrity check failed", "plugin", "update")
	put(t, dir, files{blob: second})
	w.ok("plugin", "update")
	assert.Equal(t, "2", w.answer("x"))
}
