package project

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

// hashes maps each of a file's programs to the hash of its content, which is empty unless it is in the project.
type hashes map[string][]byte

// CheckPrograms is for the moment before some of a file's programs run, since an agent may have just edited one.
func (s *Service) CheckPrograms(ctx context.Context, a *agent.Agent, file *File, programs []string) error {
	if file.UsersOwn || len(programs) == 0 {
		return nil
	}
	a = topOf(a)
	here, err := world.Require(s.c, a, fs.Key, sandbox.PolicyKey)
	if err != nil {
		return err
	}
	r := reader{here, a, s.InForce(a).Root}
	for _, word := range programs {
		if !bytes.Equal(r.hashProgram(ctx, word), file.hashes[word]) {
			return fmt.Errorf("%s has changed since it was trusted", Visible(word))
		}
	}
	return nil
}

// hashProgram returns nil unless a word names a file in the project.
func (r reader) hashProgram(ctx context.Context, word string) []byte {
	target, err := r.Files.Resolve(ctx, r.dir, word)
	if err != nil || !sandbox.Within(target.Path, r.dir) && !sandbox.Within(target.Key, r.dir) {
		return nil
	}
	content, _, err := r.Files.Open(ctx, r.Policies.Resolve(r.agent), target)
	if err != nil {
		return nil
	}
	defer content.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, content); err != nil {
		return nil
	}
	return hash.Sum(nil)
}
