package jsplugin

import (
	"net/http"
	"runtime"
	"time"

	"github.com/rivo/uniseg"
	"golang.org/x/net/idna"
)

// machineNatives answer what lib cannot work out in JavaScript.
func machineNatives() map[string]any {
	began := time.Now()
	return map[string]any{
		"domainToASCII": domainToASCII,
		"zoneName":      zoneName,
		"elapsedMs":     func() float64 { return float64(time.Since(began)) / float64(time.Millisecond) },
		"localZone":     localZone,
		"platform":      platform,
		"segments":      segments,
		"statusText":    http.StatusText,
	}
}

// platform names this machine as Node does.
func platform() []string {
	if runtime.GOARCH == "amd64" {
		return []string{runtime.GOOS, "x64"}
	}
	return []string{runtime.GOOS, runtime.GOARCH}
}

// localZone is the name that TZ gives. Without one, it is Go's name for the machine's zone, which formats accept.
func localZone() string {
	if name, _ := time.Now().Zone(); name == "UTC" {
		return name
	}
	return time.Local.String()
}

// zoneName gives a zone's abbreviation at a moment, and how many seconds it is ahead of UTC.
func zoneName(name string, unixMs int64) ([]any, error) {
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, err
	}
	abbreviation, offset := time.UnixMilli(unixMs).In(zone).Zone()
	return []any{abbreviation, offset}, nil
}

// domainToASCII follows the URL standard, and gives "" for a name that it refuses.
func domainToASCII(domain string) string {
	profile := idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	ascii, err := profile.ToASCII(domain)
	if err != nil {
		return ""
	}
	return ascii
}

func segments(text, granularity string) []string {
	found := []string{}
	for state := -1; text != ""; {
		var segment string
		switch granularity {
		case "word":
			segment, text, state = uniseg.FirstWordInString(text, state)
		case "sentence":
			segment, text, state = uniseg.FirstSentenceInString(text, state)
		default:
			segment, text, _, state = uniseg.FirstGraphemeClusterInString(text, state)
		}
		found = append(found, segment)
	}
	return found
}
