package manage

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/runtime/compose"
)

// Dir returns where plugins are installed, which every running dsh watches.
func (m Manager) Dir() string {
	own, shared := m.Options.Profile.PluginDirs()
	if m.OneProfile {
		return own
	}
	return shared
}

func (m Manager) patchFile() string {
	own, shared := m.Options.Profile.UserFiles()
	if m.OneProfile {
		return own
	}
	return shared
}

// profile is empty if the manager changes every profile.
func (m Manager) profile() string {
	if m.OneProfile {
		return m.Options.Profile.Name
	}
	return ""
}

// profiles returns those that the manager changes, as far as they can differ in their plugins' rows.
func (m Manager) profiles() []compose.Profile {
	return slices.DeleteFunc(m.Options.Profile.All(), func(p compose.Profile) bool {
		return p.Name != m.Options.Profile.Name && (m.OneProfile || !exists(m.Info.HomePath("profiles", p.Name)))
	})
}

// CheckProfile refuses a name that would lead out of the home's profiles.
func CheckProfile(name string) error {
	if strings.HasPrefix(name, ".") || strings.ContainsAny(name, `/\`) {
		return fmt.Errorf("%.80q cannot be the name of a profile", name)
	}
	return nil
}

// For returns the manager of one profile, or with "" that of all. A profile that does
// not exist is taken for a copy of headless, and the first installation makes it so.
func (m Manager) For(profile string) Manager {
	if m.OneProfile = profile != ""; !m.OneProfile {
		return m
	}
	was, _ := m.Options.Profile.PluginDirs()
	m.Options.Profile.Name = profile
	m.Options.PluginDirs = slices.Clone(m.Options.PluginDirs)
	if at := slices.Index(m.Options.PluginDirs, was); at >= 0 {
		m.Options.PluginDirs[at] = m.Dir()
	}
	manifest := path.Join("profiles", profile, "profile.yml")
	if _, err := fs.Stat(m.Options.Profile.Shipped, manifest); err != nil && !exists(m.Info.HomePath(manifest)) {
		m.Options.Profile.Shipped = withNewProfile{m.Options.Profile.Shipped, manifest}
	}
	return m
}

// withNewProfile is the shipped files with one more profile.
type withNewProfile struct {
	fs.FS
	manifest string
}

func (f withNewProfile) Open(name string) (fs.File, error) {
	if name == f.manifest {
		name = "profiles/headless/profile.yml"
	}
	return f.FS.Open(name)
}

// makeProfile writes the manifest of a profile that [Manager.For] has made up.
func (m Manager) makeProfile(t *transaction) {
	if shipped, isNew := m.Options.Profile.Shipped.(withNewProfile); isNew {
		data, _ := fs.ReadFile(shipped, shipped.manifest) // The rehearsal has read it.
		t.write(m.Info.HomePath(shipped.manifest), data)
	}
}

// Holding returns the manager of the launch's profile if a plugin is installed for that alone, or else m.
func (m Manager) Holding(name string) Manager {
	own := m
	if own.OneProfile = true; own.Installed(name) {
		return own
	}
	return m
}

// File returns the file that holds an installed plugin, or "".
func (m Manager) File(name string) string { return m.fileIn(m.Dir(), name) }

func (m Manager) fileIn(dir, name string) string {
	m.Options.PluginDirs = []string{dir}
	return m.Options.DroppedFiles()[name]
}

// Installed reports whether there is a plugin of this name in [Manager.Dir].
func (m Manager) Installed(name string) bool { return m.File(name) != "" }

// profilesWith lists where a plugin is installed, with "" for the directory of every profile.
func (m Manager) profilesWith(name string) (profiles []string) {
	if m.For("").Installed(name) {
		profiles = append(profiles, "")
	}
	for _, profile := range m.Options.Profile.All() {
		if own, _ := profile.PluginDirs(); m.fileIn(own, name) != "" {
			profiles = append(profiles, profile.Name)
		}
	}
	return profiles
}

func (m Manager) bundleFile(name string) string {
	return filepath.Join(m.Dir(), name+compose.BundleSuffix)
}

// scopeOf puts a profile, or "" for all, in words.
func scopeOf(profile string) string {
	if profile == "" {
		return "for every profile (no --profile)"
	}
	return "for one profile (--profile " + profile + ")"
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
