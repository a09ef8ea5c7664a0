package main

import (
	"runtime"
	"sync"
	"time"
)

type shelf[T any] struct{ items chan T }

type closer interface{ await() }

type nested struct{ *sync.WaitGroup }

func (n nested) await() {
	n.Wait()
}

func innermost(items chan int) int { return <-items }

func inlined(items chan int) int { return innermost(items) + 1 }

//go:noinline
func callsInlined() {
	inlined(make(chan int))
}

//go:noinline
func (s *shelf[T]) fetch() T {
	return <-s.items
}

//go:noinline
func descend(depth int) {
	if depth == 0 {
		select {
		case <-never:
		case <-time.After(time.Hour):
		}
		return
	}
	descend(depth - 1)
}

//go:noinline
func waitsInDefer() {
	defer func() { time.Sleep(time.Hour) }()
}

// The truth is the runtime's own traceback of them all.
func frames() {
	var group sync.WaitGroup
	group.Add(1)
	times(7, callsInlined)
	go (&shelf[string]{make(chan string)}).fetch()
	go descend(20)
	go waitsInDefer()
	go closer(&nested{&group}).await()
	go inlined(nil)
	a := new(account)
	a.rates.Lock()
	times(3, func() { a.rate() })
	pause()
	text := make([]byte, 1<<20)
	stay(truth{"traceback": string(text[:runtime.Stack(text, true)])})
}

func init() {
	scenes["frames"] = frames
}
