package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

type account struct {
	name    [3]string
	lock    sync.Mutex
	rates   sync.RWMutex
	balance int
}

var (
	global     sync.Mutex
	errRefused = errors.New("refused")
	refuses    = true
)

//go:noinline
func (a *account) read() int {
	a.lock.Lock()
	defer a.lock.Unlock()
	return a.balance
}

func readGlobal() {
	global.Lock()
	defer global.Unlock()
}

// The decoys: none of them has the lock.

//go:noinline
func (a *account) onlyKnows() {
	time.Sleep(time.Hour)
	a.balance++
}

//go:noinline
func (a *account) hasUnlocked() {
	a.lock.Lock()
	a.balance++
	a.lock.Unlock()
	<-never
	a.balance++
}

//go:noinline
func (a *account) hadDeferred() {
	a.read()
	time.Sleep(time.Hour)
	a.read()
}

//go:noinline
func (a *account) awaitsCondition() {
	changed := sync.NewCond(&a.lock)
	a.lock.Lock()
	defer a.lock.Unlock()
	for a.balance >= 0 {
		changed.Wait()
	}
}

//go:noinline
func (a *account) letsGoForAWhile() {
	a.lock.Lock()
	defer a.lock.Unlock()
	for {
		a.lock.Unlock()
		time.Sleep(time.Hour)
		a.lock.Lock()
	}
}

//go:noinline
func (a *account) take() {
	a.lock.Lock()
}

//go:noinline
func (a *account) give() {
	a.lock.Unlock()
}

//go:noinline
func (a *account) willLockByHelper() {
	<-never
	a.take()
	a.balance++
	a.lock.Unlock()
}

//go:noinline
func (a *account) sleepsBetweenTurns() {
	for {
		a.lock.Lock()
		a.balance++
		a.lock.Unlock()
		time.Sleep(time.Hour)
	}
}

//go:noinline
func (a *account) defersOnlyIf(locks bool) {
	if locks {
		a.lock.Lock()
		defer a.lock.Unlock()
	}
	time.Sleep(time.Hour)
}

//go:noinline
func (a *account) failedToTry() {
	for !a.lock.TryLock() {
		time.Sleep(time.Hour)
	}
	a.lock.Unlock()
}

//go:noinline
func (a *account) letsGoByValues(unlock, lock func()) {
	a.lock.Lock()
	unlock()
	<-never
	lock()
	a.lock.Unlock()
}

//go:noinline
func handOverGlobal() {
	global.Lock()
	go global.Unlock()
	<-never
}

func (a *account) startDecoys() {
	for _, decoy := range []func(){a.onlyKnows, a.hasUnlocked, a.hadDeferred, a.awaitsCondition,
		a.letsGoForAWhile, a.willLockByHelper, a.sleepsBetweenTurns} {
		go decoy()
	}
	times(3, func() { a.defersOnlyIf(false) })
	// This one is a suspect, so beside it no lock is called orphaned.
	if !hasWord("leaked") && !hasWord("leaked_idle") {
		go a.letsGoByValues(a.lock.Unlock, a.lock.Lock)
	}
	go new(account).holdDeferred()
	pause()
}

// The holders.

//go:noinline
func (a *account) holdDeferred() {
	a.lock.Lock()
	defer a.lock.Unlock()
	time.Sleep(time.Hour)
}

//go:noinline
func (a *account) holdPlain() {
	a.lock.Lock()
	<-never
	a.balance++
	a.lock.Unlock()
}

//go:noinline
func (a *account) holdInClosure() {
	a.lock.Lock()
	defer func() {
		a.balance++
		a.give()
	}()
	<-never
}

//go:noinline
func (a *account) holdInLoop() {
	for _, each := range []*account{new(account), a} {
		each.lock.Lock()
		defer each.lock.Unlock()
	}
	<-never
}

//go:noinline
func (a *account) holdForGood() {
	a.lock.Lock()
	defer a.lock.Unlock()
	select {}
}

//go:noinline
func (a *account) holdByHelpers() {
	a.take()
	time.Sleep(time.Hour)
	a.give()
}

//go:noinline
func holdLocker(lock sync.Locker) {
	lock.Lock()
	time.Sleep(time.Hour)
	lock.Unlock()
}

//go:noinline
func holdByValues(lock, unlock func()) {
	lock()
	defer unlock()
	<-never
}

//go:noinline
func (a *account) holdComputing() {
	a.lock.Lock()
	compute(time.Hour)
	a.lock.Unlock()
}

//go:noinline
func (a *account) holdInSyscall() {
	var ends [2]int
	require(syscall.Pipe(ends[:]))
	a.lock.Lock()
	defer a.lock.Unlock()
	_, err := syscall.Read(ends[0], make([]byte, 1))
	require(err)
}

//go:noinline
func (a *account) holdOnSocket() {
	connection, err := net.Dial("tcp", "127.0.0.1:"+os.Getenv("UPSTREAM_PORT"))
	require(err)
	fmt.Fprint(connection, "GET /silent HTTP/1.0\r\n\r\n")
	a.lock.Lock()
	defer a.lock.Unlock()
	_, err = connection.Read(make([]byte, 1))
	require(err)
}

//go:noinline
func (a *account) leakAfter(delay time.Duration) error {
	a.lock.Lock()
	time.Sleep(delay)
	if refuses {
		return errRefused
	}
	a.lock.Unlock()
	return nil
}

//go:noinline
func (a *account) holdOnlyIf(locks bool) {
	if locks {
		a.lock.Lock()
	}
	time.Sleep(time.Hour)
	if locks {
		a.lock.Unlock()
	}
}

//go:noinline
func holdGlobal() {
	global.Lock()
	<-never
	global.Unlock()
}

//go:noinline
func keepGlobal() {
	global.Lock()
	select {}
}

// Two goroutines deadlock when the gate opens.
func later() {
	var first, second sync.Mutex
	start()
	cross := func(a, b *sync.Mutex) {
		a.Lock()
		defer a.Unlock()
		pause()
		b.Lock()
		defer b.Unlock()
	}
	go cross(&first, &second)
	go cross(&second, &first)
	time.Sleep(seconds)
}

//go:noinline
func (a *account) awaitHolder() {
	for pause(); a.lock.TryLock(); pause() {
		a.lock.Unlock()
	}
}

func held() {
	a := new(account)
	a.startDecoys()
	go map[string]func(){
		"deferred": a.holdDeferred, "plain": a.holdPlain, "closure": a.holdInClosure,
		"loop": a.holdInLoop, "for_good": a.holdForGood, "helpers": a.holdByHelpers,
		"computing": a.holdComputing, "syscall": a.holdInSyscall, "socket": a.holdOnSocket,
		"locker":      func() { holdLocker(&a.lock) },
		"values":      func() { holdByValues(a.lock.Lock, a.lock.Unlock) },
		"if_deferred": func() { a.defersOnlyIf(true) },
		"if_plain":    func() { a.holdOnlyIf(true) },
		"may_leak":    func() { _ = a.leakAfter(time.Hour) },
		"leaked":      func() { _ = a.leakAfter(0) },
		"leaked_idle": func() { _ = a.leakAfter(0); a.onlyKnows() },
		"in_c":        func() { holdInC(&a.lock) },
	}[words[0]]()
	a.awaitHolder()
	go a.failedToTry()
	count := 5
	if hasWord("crowded") {
		count = 20000
	}
	times(count, func() { a.read() })
	stay(truth{"waiters": count})
}

func heldGlobal() {
	go handOverGlobal()
	pause()
	if hasWord("kept") {
		go keepGlobal()
	} else {
		go holdGlobal()
	}
	pause()
	times(5, readGlobal)
	stay(truth{"waiters": 5})
}

//go:noinline
func transfer(from, to *account) {
	from.lock.Lock()
	defer from.lock.Unlock()
	pause()
	to.lock.Lock()
	defer to.lock.Unlock()
}

//go:noinline
func transferByHand(from, to *account) {
	from.lock.Lock()
	pause()
	to.lock.Lock()
	to.lock.Unlock()
	from.lock.Unlock()
}

//go:noinline
func (a *account) readTwice() {
	a.lock.Lock()
	defer a.lock.Unlock()
	a.read()
}

//go:noinline
func (a *account) rate() int {
	a.rates.RLock()
	defer a.rates.RUnlock()
	return a.balance
}

//go:noinline
func (a *account) convert(delay time.Duration) int {
	a.rates.RLock()
	defer a.rates.RUnlock()
	time.Sleep(delay)
	return a.rate()
}

//go:noinline
func (a *account) setRate(delay time.Duration) {
	a.rates.Lock()
	time.Sleep(delay)
	a.rates.Unlock()
}

func deadlock() {
	a, b := new(account), new(account)
	a.startDecoys()
	switch words[0] {
	case "deferred":
		go transfer(a, b)
		go transfer(b, a)
	case "plain":
		go transferByHand(a, b)
		go transferByHand(b, a)
	case "twice":
		go a.readTwice()
	case "reader":
		go a.convert(60 * time.Millisecond)
		pause()
		go a.setRate(0)
		pause()
		times(3, func() { a.rate() })
		stay(truth{"waiters": 5})
		return
	}
	pause()
	pause()
	times(3, func() { a.read() })
	stay(truth{"waiters": map[bool]int{true: 4, false: 5}[hasWord("twice")]})
}

func heldRW() {
	a := new(account)
	if hasWord("reader") {
		go a.convert(time.Hour)
	} else {
		go a.setRate(time.Hour)
	}
	pause()
	times(2, func() { a.setRate(0) })
	pause()
	times(3, func() { a.rate() })
	stay(truth{"waiters": 5})
}

//go:noinline
func loadSettings() {
	time.Sleep(time.Hour)
}

func heldOnce() {
	var once sync.Once
	times(6, func() { once.Do(loadSettings) })
	stay(truth{"waiters": 5})
}

func init() {
	scenes["held"], scenes["global"], scenes["deadlock"] = held, heldGlobal, deadlock
	scenes["rwlock"], scenes["once"], scenes["later"] = heldRW, heldOnce, later
}
