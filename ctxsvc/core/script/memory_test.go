package script

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARunawayHeapIsCollectedOnlyAFewTimes(t *testing.T) {
	collections := 0
	for live := roomyBytes; live <= 512<<20; live += live * gcPercent(live) / 100 {
		collections++
	}
	assert.LessOrEqual(t, collections, 5)
}
