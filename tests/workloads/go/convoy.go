package main

import (
	"sync"
	"sync/atomic"
	"time"
)

type cache struct {
	lock   sync.RWMutex
	simple sync.Mutex
	waited atomic.Int64
}

func (c *cache) timed(take func()) {
	began := time.Now()
	take()
	c.waited.Add(int64(time.Since(began)))
}

//go:noinline
func (c *cache) refresh() {
	if hasWord("rwlock") {
		c.timed(c.lock.Lock)
		defer c.lock.Unlock()
	} else {
		c.timed(c.simple.Lock)
		defer c.simple.Unlock()
	}
	switch {
	case hasWord("healthy"):
	case hasWord("computing"):
		compute(5 * time.Millisecond)
	default:
		time.Sleep(10 * time.Millisecond)
	}
}

//go:noinline
func (c *cache) lookUp() {
	if hasWord("rwlock") {
		c.timed(c.lock.RLock)
		c.lock.RUnlock()
	} else {
		c.timed(c.simple.Lock)
		c.simple.Unlock()
	}
}

// One slow holder makes the others queue. With "fresh", each turn is a new goroutine's.
func convoy() {
	c := new(cache)
	end := start()
	var workers sync.WaitGroup
	repeat := func(work func(), rest time.Duration) {
		defer workers.Done()
		for ; time.Now().Before(end); time.Sleep(rest) {
			if !hasWord("fresh") {
				work()
				continue
			}
			done := make(chan bool)
			go func() { work(); done <- true }()
			<-done
		}
	}
	workers.Add(9)
	go repeat(c.refresh, 2*time.Millisecond)
	times(8, func() { repeat(c.lookUp, time.Millisecond) })
	workers.Wait()
	tell(truth{"wait_seconds": time.Duration(c.waited.Load()).Seconds()})
}

func init() {
	scenes["convoy"] = convoy
}
