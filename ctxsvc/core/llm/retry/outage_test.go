package retry

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
)

// crowd is many requests that wait on one outage.
type crowd struct {
	sync.WaitGroup
	sent, refused atomic.Int32
}

func gather(t *testing.T, o *outage, size int) *crowd {
	c := new(crowd)
	for range size {
		c.Go(func() {
			if o.admit(t.Context(), func(time.Time, *llm.Failure) {}) == nil {
				c.sent.Add(1)
			} else {
				c.refused.Add(1)
			}
		})
	}
	return c
}

func (c *crowd) sentAfter(d time.Duration) int {
	time.Sleep(d)
	synctest.Wait()
	return int(c.sent.Load())
}

func TestRequestsComeBackOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, limited := newOutage("p"), &llm.Failure{Code: llm.RateLimit, RetryAfterMs: 60_000}
		_, err := o.fail(llm.DefaultRetryPolicy(), limited)
		require.NoError(t, err)
		c := gather(t, o, 100)
		assert.Equal(t, 0, c.sentAfter(59*time.Second))
		assert.Equal(t, 1, c.sentAfter(time.Second))

		_, err = o.fail(llm.DefaultRetryPolicy(), limited)
		require.NoError(t, err)
		assert.Equal(t, 1, c.sentAfter(59*time.Second), "one failure pauses all")
		assert.Equal(t, 2, c.sentAfter(time.Second))
		assert.Equal(t, 3, c.sentAfter(500*time.Millisecond), "a slow request holds nobody up")
		for i := range answersToRecover - 1 {
			o.answered()
			assert.Equal(t, 4+i, c.sentAfter(0))
		}
		o.answered()
		assert.Equal(t, 100, c.sentAfter(0))
		assert.True(t, o.isOver())
	})
}

func TestAllGiveUpTogetherAfterHalfAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, down, began := newOutage("p"), &llm.Failure{Code: llm.Server}, time.Now()
		until, err := o.fail(llm.DefaultRetryPolicy(), down)
		c := gather(t, o, 300)
		for err == nil {
			c.sentAfter(time.Until(until))
			until, err = o.fail(llm.DefaultRetryPolicy(), down)
		}
		c.Wait()
		require.ErrorIs(t, err, llm.Server)
		assert.InDelta(t, 30, time.Since(began).Minutes(), 0.2)
		assert.Less(t, int(c.sent.Load()), 210)
		assert.EqualValues(t, 300, c.sent.Load()+c.refused.Load())
	})
}
