package main

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// sizesSent returns the size of each image in a request.
func sizesSent(t *testing.T, request *modeltest.Request) (sizes []image.Point) {
	for _, message := range request.Messages {
		for _, url := range message.Images {
			data, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(url, "data:image/png;base64,"))
			require.NoError(t, err)
			header, err := png.DecodeConfig(bytes.NewReader(data))
			require.NoError(t, err)
			sizes = append(sizes, image.Pt(header.Width, header.Height))
		}
	}
	return sizes
}

func TestImagesAreScaledAndOutliveTheirFiles(t *testing.T) {
	w := dshtest.NewWorld(t, modeltest.Steps(
		modeltest.Use("read", `{"file_path": "shot.png"}`),
		modeltest.Use("read_image", `{"file_path": "secret.png"}`),
		modeltest.Use("read_image", `{"file_path": "shot.png"}`),
		modeltest.Say("seen"),
	))
	given, shot := filepath.Join(w.Cwd, "given, 图.png"), filepath.Join(w.Cwd, "shot.png")
	dshtest.WriteFile(t, given, modeltest.PNG(8000, 40))
	dshtest.WriteFile(t, shot, modeltest.PNG(3, 3000))
	dshtest.WriteFile(t, filepath.Join(w.Home, "secrets", "s.png"), modeltest.PNG(9, 9))
	require.NoError(t, os.Symlink(filepath.Join(w.Home, "secrets", "s.png"), filepath.Join(w.Cwd, "secret.png")))
	last := func() *modeltest.Request { return w.Model.Requests()[len(w.Model.Requests())-1] }

	assert.Contains(t, w.Headless("--image", "none.png", "look").Errors(), "none.png")
	assert.Contains(t, w.Headless("--image", shot, "/goal look").Errors(), "/goal takes no images")
	require.Empty(t, w.Model.Requests())

	run := w.Headless("--session-id", "s", "--image", given, "look")
	require.Equal(t, "seen\n", run.Output())
	assert.Contains(t, run.Errors(), "sent at 2000x10 pixels. It was scaled down from 8000x40")
	assert.Contains(t, last().LastResult(), "at 2x2000 pixels. It was scaled down from 3x3000")
	assert.Contains(t, w.Model.Requests()[1].LastResult(), "look at it with read_image")
	assert.Contains(t, w.Model.Requests()[2].LastResult(), "denied")
	both := []image.Point{{2000, 10}, {2, 2000}}
	assert.Equal(t, both, sizesSent(t, last()))

	require.NoError(t, os.Remove(given))
	require.NoError(t, os.Remove(shot))
	w.Headless("--session-id", "s", "--model", "deepseek-v4-pro", "again")
	assert.Empty(t, sizesSent(t, last()))
	assert.True(t, last().Mentions("this model cannot see images"))
	assert.NotContains(t, last().ToolNames(), "read_image")
	w.Headless("--session-id", "s", "--model", "deepseek-flash", "again")
	assert.Equal(t, both, sizesSent(t, last()))
}
