package lsp

import (
	"context"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

const (
	maxDocumentBytes = 4_000_000
	// maxDocuments bounds the files that stay open, each of which some servers must be asked about.
	maxDocuments = 8
)

// source is the text of a file at one moment.
type source struct {
	path, text string
	saved      fs.Version // saved is empty for a text that is not in the file.
}

// read returns a file as the read tool shows it, without a byte order mark.
func read(ctx context.Context, files fs.FS, policy sandbox.Policy, target fs.Target) (source, error) {
	file, info, err := files.Open(ctx, policy, target)
	if err != nil {
		return source{}, err
	}
	defer file.Close()
	if info.Size > maxDocumentBytes {
		return source{}, fs.TooLarge.Errorf("%s is larger than %d bytes", target.Path, maxDocumentBytes)
	}
	data, err := io.ReadAll(io.LimitReader(file, maxDocumentBytes))
	if err != nil {
		return source{}, err
	} else if !utf8.Valid(data) || slices.Contains(data, 0) {
		return source{}, fs.NotText.Errorf("%s is not UTF-8 text", target.Path)
	}
	return source{target.Key, strings.TrimPrefix(string(data), "\uFEFF"), info.Version}, nil
}

// document is a file that is open in the server, which then ignores what is on the disk.
type document struct {
	source
	version int
	sentAt  int // sentAt counts the publications that came before this version.
	// isStale says that other files have changed since this version was sent.
	isStale bool
	// isDiagnosed says that all which the server publishes for this version has been waited for.
	isDiagnosed bool
}

// show makes the server see a text as a file's, and returns the open document.
func (c *client) show(file source) *document {
	var d *document
	if at := slices.IndexFunc(c.documents, func(d *document) bool { return d.path == file.path }); at >= 0 {
		d = c.documents[at]
		c.documents = slices.Delete(c.documents, at, at+1)
	} else {
		d = new(document)
		if len(c.documents) == maxDocuments {
			c.closeDocument(c.documents[0])
		}
	}
	c.documents = append(c.documents, d)
	c.change(d, file)
	return d
}

func (c *client) change(d *document, file source) {
	isOpen, isSame := d.version != 0, d.text == file.text
	d.source = file
	if isOpen && isSame && !d.isStale {
		return
	}
	if !isSame {
		c.markStale()
	}
	c.lastVersion++
	d.version, d.isStale, d.isDiagnosed = c.lastVersion, false, false
	c.update(func() { d.sentAt = c.publications })
	id := object{"uri": uriOf(d.path), "version": d.version}
	if isOpen {
		c.notify("textDocument/didChange", object{"textDocument": id, "contentChanges": []object{{"text": d.text}}})
		return
	}
	id["languageId"], id["text"] = c.server.language(d.path), d.text
	c.notify("textDocument/didOpen", object{"textDocument": id})
}

func (c *client) markStale() {
	for _, d := range c.documents {
		d.isStale = true
	}
}

func (c *client) closeDocument(d *document) {
	c.documents = slices.DeleteFunc(c.documents, func(other *document) bool { return other == d })
	c.notify("textDocument/didClose", object{"textDocument": documentID(d.path)})
}

// refresh tells the server of what has changed on the disk, except in one file that the caller is about to show.
func (c *client) refresh(ctx context.Context, except string) error {
	files := c.server.world.Files
	for _, d := range slices.Clone(c.documents) {
		if d.path == except {
			continue
		}
		if info, err := files.Stat(ctx, d.path); err == nil && info.Version == d.saved {
			continue
		}
		file, err := read(ctx, files, c.server.policy, fs.Target{Key: d.path, Path: d.path})
		if err != nil {
			c.closeDocument(d)
			c.markStale()
		} else {
			c.change(d, file)
		}
	}
	changes, err := c.findChanges(ctx)
	if err != nil {
		return err
	} else if len(changes) == 0 {
		return context.Cause(ctx)
	}
	c.markStale()
	c.notify("workspace/didChangeWatchedFiles", object{"changes": changes})
	var made []string
	for _, change := range changes {
		if path := pathOf(change.URI); change.Type == created && path != except {
			made = append(made, path)
		}
	}
	return c.introduce(ctx, made)
}
