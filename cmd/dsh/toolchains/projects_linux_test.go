package toolchains

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

// toolchain is a small project whose test fails until "+ 1" in its source becomes "+ 2".
// In its files, VERSION stands for the dependency's version, and REGISTRY for the address.
type toolchain struct {
	probe, packages   string // a command that works if the tools are there, and what has them
	settings, sources files
	source            string
	build, test       string
	ralph             bool
	// download is how the user fetches the dependency, and offline how to build with that alone.
	download, offline string
	installed         string // how the user installs dependencies into the project
	plugins           string // a directory that the registry also serves
	publish           func(t *testing.T, m *machine, url, version string) files
}

func TestGo(t *testing.T) {
	testToolchain(t, toolchain{
		probe: "go version", packages: "Go",
		settings: files{".config/go/env": "GOPROXY=REGISTRY\nGOSUMDB=off\n", ".config/go/telemetry/mode": "off"},
		sources: files{
			"go.mod": "module app\n\ngo 1.21\n\nrequire example.test/Dep vVERSION\n",
			"app.go": "package app\n\nimport dep \"example.test/Dep\"\n\nconst Answer = dep.Base + 1\n",
			"app_test.go": `package app; import "testing"
				func TestAnswer(t *testing.T) { if Answer != 42 { t.Fatal("wrong answer") } }`,
		},
		source: "app.go", build: "go mod tidy && go build ./...", test: "go test ./...", ralph: true,
		download: "go mod tidy && go mod download", offline: "go build ./...",
		publish: func(t *testing.T, _ *machine, _, version string) files {
			const mod = "module example.test/Dep\n"
			module := files{"@/go.mod": mod, "@/dep.go": "package dep\n\nconst Base = 40\n"}
			at := "/example.test/!dep/@v/v" + version
			return files{
				at + ".info": `{"Version": "v` + version + `"}`,
				at + ".mod":  mod,
				at + ".zip":  module.with("@", "example.test/Dep@v"+version).zip(t),
			}
		},
	})
}

func node(manager string) toolchain {
	return toolchain{
		probe: manager + " --version", packages: "Node.js and " + manager,
		settings: files{".npmrc": "registry=REGISTRY\nupdate-notifier=false\naudit=false\n"},
		sources: files{
			"package.json": `{"name": "app", "scripts": {"test": "node test.js"}, "dependencies": {"dep": "VERSION"}}`,
			"app.js":       "exports.answer = require('dep').base + 1\n",
			"test.js":      "require('assert').equal(require('./app').answer, 42, 'wrong answer')\n",
		},
		source: "app.js", build: manager + " install", test: manager + " test",
		publish: func(t *testing.T, _ *machine, url, version string) files {
			tarball := files{
				"package/package.json": `{"name": "dep", "version": "` + version + `"}`,
				"package/index.js":     "exports.base = 40\n",
			}.tarball(t)
			sum := sha512.Sum512([]byte(tarball))
			index := files{"/dep": `{"name": "dep", "dist-tags": {"latest": "VERSION"},
				"versions": {"VERSION": {"name": "dep", "version": "VERSION",
				"dist": {"tarball": "REGISTRY/dep-VERSION.tgz", "integrity": "sha512-SUM"}}}}`,
			}.with("VERSION", version, "REGISTRY", url, "SUM", base64.StdEncoding.EncodeToString(sum[:]))
			index["/dep-"+version+".tgz"] = tarball
			return index
		},
	}
}

func TestNpm(t *testing.T) {
	npm := node("npm")
	npm.ralph, npm.download, npm.offline = true, "npm install && rm -r node_modules", "npm ci --offline"
	testToolchain(t, npm)
}

func TestPnpm(t *testing.T) {
	pnpm := node("pnpm")
	// The lock file is left out of date, which pnpm refuses in CI.
	pnpm.installed = `pnpm install && sed -i 's/"dep": "/&^/' package.json`
	testToolchain(t, pnpm)
}

func TestCargo(t *testing.T) {
	testToolchain(t, toolchain{
		probe: "cargo --version && cc --version", packages: "Rust and a C compiler",
		settings: files{".cargo/config.toml": `source.crates-io.replace-with = "local"
			source.local.registry = "sparse+REGISTRY/"`},
		sources: files{
			"Cargo.toml": `package = {name = "app", version = "0.1.0", edition = "2021"}
				lib.doctest = false
				dependencies.base = "=VERSION"`,
			"src/lib.rs": `pub const ANSWER: u8 = base::BASE + 1;
				#[test] fn answer() { assert_eq!(ANSWER, 42, "wrong answer") }`,
		},
		source: "src/lib.rs", build: "cargo build", test: "cargo test", ralph: true,
		download: "cargo fetch", offline: "cargo build --offline",
		publish: func(t *testing.T, _ *machine, url, version string) files {
			crate := files{
				"base-VERSION/Cargo.toml": "[package]\nname = \"base\"\nversion = \"VERSION\"\n",
				"base-VERSION/src/lib.rs": "pub const BASE: u8 = 40;\n",
			}.with("VERSION", version).tarball(t)
			const entry = `{"name": "base", "vers": %q, "deps": [], "features": {}, "cksum": "%x"}`
			return files{
				"/config.json":                          `{"dl": "` + url + `/crates"}`,
				"/ba/se/base":                           fmt.Sprintf(entry, version, sha256.Sum256([]byte(crate))),
				"/crates/base/" + version + "/download": crate,
			}
		},
	})
}

func python() toolchain {
	return toolchain{
		settings: files{
			".config/pip/pip.conf": "[global]\nindex-url = REGISTRY/simple\ndisable-pip-version-check = true\n",
			".config/uv/uv.toml":   "index-url = \"REGISTRY/simple\"\npython-downloads = \"never\"\n",
		},
		sources: files{
			"requirements.txt": "dep==VERSION\n",
			"pyproject.toml": `[project]
				name = "app"
				version = "1"
				requires-python = ">=3.8"
				dependencies = ["dep==VERSION"]`,
			"app.py": "import dep\nANSWER = dep.BASE + 1\n",
			"test_app.py": "import app, unittest\nclass Test(unittest.TestCase):\n" +
				"  def test_answer(self): self.assertEqual(app.ANSWER, 42, 'wrong answer')\n",
		},
		source: "app.py",
		publish: func(t *testing.T, _ *machine, _, version string) files {
			wheel := files{
				"dep.py":                         "BASE = 40\n",
				"dep-VERSION.dist-info/METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: VERSION\n",
				"dep-VERSION.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
				"dep-VERSION.dist-info/RECORD":   "",
			}.with("VERSION", version).zip(t)
			name := "dep-" + version + "-py3-none-any.whl"
			return files{"/" + name: wheel, "/simple/dep/": `<!DOCTYPE html><a href="/` + name + `">` + name + `</a>`}
		},
	}
}

// Python runs with -B, since it would miss an edit of the same size in the same second.
func TestPip(t *testing.T) {
	pip := python()
	pip.probe, pip.packages = "python3 -c 'import ensurepip'", "Python with venv"
	pip.build = "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt"
	pip.test = ".venv/bin/python -B -m unittest"
	testToolchain(t, pip)
}

func TestUv(t *testing.T) {
	uv := python()
	uv.probe, uv.packages = "uv --version && python3 --version", "uv and Python"
	uv.installed = "uv sync"
	uv.build, uv.test, uv.ralph = "uv sync", "uv run python -B -m unittest", true
	testToolchain(t, uv)
}

func TestMaven(t *testing.T) {
	const plugins = "/usr/share/maven-repo"
	const compiler = plugins + "/org/apache/maven/plugins/maven-compiler-plugin"
	const coordinates = "<groupId>test</groupId><artifactId>dep</artifactId><version>VERSION</version>"
	// Debian has one real version of the plugin, and redirects the others to it.
	const newest = "$(ls " + compiler + " | sort -V | tail -1)"
	const goal = "-B -q org.apache.maven.plugins:maven-compiler-plugin:" + newest + ":compile"
	testToolchain(t, toolchain{
		probe:    "mvn --version && javac --version && ls " + compiler,
		packages: "Debian's maven, default-jdk-headless and libmaven-compiler-plugin-java",
		settings: files{".m2/settings.xml": `<settings><mirrors><mirror>
			<id>local</id><mirrorOf>*</mirrorOf><url>REGISTRY</url></mirror></mirrors></settings>`},
		sources: files{
			"pom.xml": `<project><modelVersion>4.0.0</modelVersion>
				<groupId>test</groupId><artifactId>app</artifactId><version>1</version>
				<properties><maven.compiler.release>11</maven.compiler.release></properties>
				<dependencies><dependency>` + coordinates + `</dependency></dependencies></project>`,
			"src/main/java/App.java": `class App {
				public static void main(String[] args) { assert Dep.BASE + 1 == 42 : "wrong answer"; } }`,
		},
		source: "src/main/java/App.java", build: "mvn " + goal, test: "java -ea -cp target/classes App",
		download: "mvn " + goal + " && rm -r target", offline: "mvn -o " + goal,
		plugins: plugins,
		publish: func(t *testing.T, m *machine, _, version string) files {
			m.write(t, m.root, files{"Dep.java": "public class Dep { public static final int BASE = 40; }"})
			m.shell(t, "test -f ../Dep.class || javac ../Dep.java")
			class, err := os.ReadFile(m.root + "/Dep.class")
			require.NoError(t, err)
			published := files{
				"/test/dep/VERSION/dep-VERSION.pom": "<project><modelVersion>4.0.0</modelVersion>" +
					coordinates + "</project>",
				// Debian's plugin imports this, and does not come with it.
				"/org/junit/junit-bom/debian/junit-bom-debian.pom": `<project><modelVersion>4.0.0</modelVersion>
					<groupId>org.junit</groupId><artifactId>junit-bom</artifactId><version>debian</version></project>`,
			}.with("VERSION", version)
			published["/test/dep/"+version+"/dep-"+version+".jar"] = files{"Dep.class": string(class)}.zip(t)
			return published
		},
	})
}
