package wasm

import (
	"strings"

	"golang.org/x/mod/semver"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
)

// TooNew is the code of a plugin that needs a later release of the program.
const TooNew fault.Code = "PLUGIN_TOO_NEW"

// Unnamed is the name in the manifest of an adapted module, which has none of its own.
const Unnamed = "extism"

// WithRelease has the host refuse plugins that need a later dsh than this. Call it before any other method.
func (h *Host) WithRelease(release string) *Host {
	h.release = release
	return h
}

// CheckRelease says why a plugin that needs at least this release of dsh cannot run.
func (h *Host) CheckRelease(least string) error {
	wanted := "v" + strings.TrimPrefix(least, "v")
	switch {
	case least == "":
	case !semver.IsValid(wanted):
		return Unloadable.Errorf("its minDsh must be a version such as 0.4.0, not %.40q", least)
	case h.release != "" && semver.Compare("v"+h.release, wanted) < 0:
		return TooNew.Errorf("it needs dsh %.40s or later, and this is dsh %s: "+
			"upgrade dsh, or use an older version of the plugin", least, h.release)
	}
	return nil
}

// checkManifestRelease comes before the other checks, since a later release's manifest may have other fields.
func (h *Host) checkManifestRelease(raw []byte) error {
	header, _ := jsonx.Decode[struct {
		MinDsh string `json:"minDsh"`
	}](raw) // A malformed manifest is reported next.
	return h.CheckRelease(header.MinDsh)
}
