// Command generate writes catwalk.tsv and LICENSE.catwalk from a release of Catwalk. It reads
// the module's data files, so dsh does not depend on the module.
package main

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
)

const module = "charm.land/catwalk@v0.52.86"

const header = "# Generated from " + module + " (MIT, Charmbracelet, Inc.). DO NOT EDIT.\n" +
	"# provider, id, window, output, images, reasons, efforts; US dollars for a million tokens of\n" +
	"# input, output, cache reads and cache writes\n"

// source says which of Catwalk's files has a provider's models.
type source struct {
	provider, file string
	id             string // If set, this pattern chooses models, and its group is their id.
}

func sources() []source {
	return []source{
		{provider: "anthropic", file: "anthropic"},
		{provider: "openai", file: "openai"},
		{provider: "gemini", file: "gemini"},
		{provider: "azure", file: "azure"},
		{provider: "dashscope", file: "alibaba-singapore"},
		{provider: "groq", file: "groq"},
		// Catwalk has no file for Mistral. OpenRouter resells its dated models under their own names.
		{provider: "mistral", file: "openrouter", id: `^mistralai/(.*-\d{4})$`},
		{provider: "moonshot", file: "moonshot"},
		{provider: "xai", file: "xai"},
		{provider: "zai", file: "zai"},
		{provider: "openrouter", file: "openrouter"},
	}
}

type model struct {
	ID        string   `json:"id"`
	Input     float64  `json:"cost_per_1m_in"`
	Output    float64  `json:"cost_per_1m_out"`
	InCached  float64  `json:"cost_per_1m_in_cached"`
	OutCached float64  `json:"cost_per_1m_out_cached"`
	Window    int      `json:"context_window"`
	MaxTokens int      `json:"default_max_tokens"`
	Reasons   bool     `json:"can_reason"`
	Levels    []string `json:"reasoning_levels"`
	Images    bool     `json:"supports_attachments"`
}

func main() {
	if err := generate(); err != nil {
		log.Fatal(err)
	}
}

func generate() error {
	path, err := download()
	if err != nil {
		return err
	}
	archive, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer archive.Close()
	table := bytes.NewBufferString(header)
	for _, s := range sources() {
		if err := s.write(table, archive); err != nil {
			return fmt.Errorf("%s: %w", s.provider, err)
		}
	}
	licence, err := fs.ReadFile(archive, module+"/LICENSE")
	if err != nil {
		return err
	}
	if err := os.WriteFile("LICENSE.catwalk", licence, 0o644); err != nil {
		return err
	}
	return os.WriteFile("catwalk.tsv", table.Bytes(), 0o644)
}

// download returns the path of the module's archive. The go command fails for a module that
// needs a newer Go to compile, but it has fetched and verified the archive by then.
func download() (string, error) {
	command := exec.Command("go", "mod", "download", "-json", module)
	command.Dir = os.TempDir() // Inside dsh's module it could change go.sum.
	output, failure := command.Output()
	var result struct{ Zip, Sum, Error string }
	if err := json.Unmarshal(output, &result); err != nil || result.Sum == "" {
		return "", fmt.Errorf("cannot download %s: %s (%w)", module, result.Error, failure)
	}
	return result.Zip, nil
}

func (s source) write(table *bytes.Buffer, archive fs.FS) error {
	data, err := fs.ReadFile(archive, module+"/internal/providers/configs/"+s.file+".json")
	if err != nil {
		return err
	}
	var file struct{ Models []model }
	if err := json.Unmarshal(data, &file); err != nil {
		return err
	}
	pattern := regexp.MustCompile(cmp.Or(s.id, `^(\S+)$`))
	for _, m := range file.Models {
		if match := pattern.FindStringSubmatch(m.ID); match != nil {
			fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%s\t%s\t%s\t%s\n", s.provider, match[1], m.Window, m.MaxTokens,
				yesOrNo(m.Images), yesOrNo(m.Reasons), cmp.Or(strings.Join(m.Levels, ","), "-"), m.prices())
		}
	}
	return nil
}

// prices sorts out the two cache prices, which Catwalk's files use in different ways. A read
// costs less than plain input and a write costs more. Zero means unknown, unless the model is free.
func (m model) prices() string {
	if m.Input == 0 && m.Output == 0 && strings.HasSuffix(m.ID, ":free") {
		return "0\t0\t-\t-"
	}
	var read, write float64
	for _, price := range []float64{m.OutCached, m.InCached} {
		if price > 0 && price < m.Input {
			read = price
		}
	}
	if m.InCached > m.Input {
		write = m.InCached
	}
	return strings.Join([]string{dollars(m.Input), dollars(m.Output), dollars(read), dollars(write)}, "\t")
}

func dollars(price float64) string {
	if price <= 0 {
		return "-"
	}
	return strconv.FormatFloat(price, 'g', 6, 64)
}

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}
