package jsplugin

import (
	"net/http"
	"runtime"
	"time"

	"github.com/rivo/uniseg"
)

// machineNatives answer what lib cannot work out in JavaScript.
func machineNatives() map[string]any {
	began := time.Now()
	return map[string]any{
		"elapsedMs":  func() float64 { return float64(time.Since(began)) / float64(time.Millisecond) },
		"localZone":  localZone,
		"platform":   platform,
		"segments":   segments,
		"statusText": http.StatusText,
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
