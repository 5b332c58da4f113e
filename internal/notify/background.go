package notify

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Background notifies for a caller that must never wait. Its zero value is ready.
type Background struct {
	sending sync.WaitGroup
	turn    sync.Mutex
	keys    []Key // of the problems in the last view that was taken
	taken   time.Time
}

// Notify is Notifier.Notify, but returns at once. It may be called at every step, as
// it takes a view only once a minute, or when that has a new problem.
func (b *Background) Notify(ctx context.Context, n *Notifier, v View) {
	if len(n.receivers) == 0 {
		return
	}
	problems := Problems(v)
	if v.Now.Sub(b.taken).Abs() >= time.Minute {
		b.keys = nil
	}
	known := len(b.keys)
	for _, p := range problems {
		if !slices.Contains(b.keys, p.Key) {
			b.keys = append(b.keys, p.Key)
		}
	}
	if len(b.keys) == known {
		return
	}
	b.taken = v.Now
	b.sending.Go(func() {
		b.turn.Lock()
		defer b.turn.Unlock()
		n.notify(ctx, View{Now: v.Now}, problems) // the caller goes on changing the rest
	})
}

// Wait returns once every message has been sent, or has failed.
func (b *Background) Wait() { b.sending.Wait() }
