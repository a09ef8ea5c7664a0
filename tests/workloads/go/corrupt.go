// A real Go that overwrites its runtime's structures, and then only sleeps.
//
//	cyclic  a Mutex's waiter is its own child in the tree of semaphores, and the holder's list
//	        of deferred calls never ends
//	huge    nothing waits for a lock, but the list of goroutines has a million entries
//	lost    nothing waits for a lock, but a goroutine stands in no function
package main

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime/debug"
	"sync"
	"unsafe"
)

// No version has changed these offsets, in a goroutine, a waiter and a deferred call.
const (
	gDefers, gPC                         = 40, 64
	waiterNext, waiterPrev, waiterObject = 8, 16, 24
	deferSP                              = 8
)

var (
	ownMemory *os.File
	longList  []uintptr
)

func init() {
	scenes["corrupt"] = corrupt
}

// peek gives 0 for memory that is not there.
func peek(address uintptr) uintptr {
	var word [8]byte
	ownMemory.ReadAt(word[:], int64(address))
	return uintptr(binary.LittleEndian.Uint64(word[:]))
}

func poke(address uintptr, words ...uintptr) {
	for i, word := range words {
		_, err := ownMemory.WriteAt(binary.LittleEndian.AppendUint64(nil, uint64(word)),
			int64(address)+8*int64(i))
		require(err)
	}
}

// findVariable searches the variables that hold pointers, which lie together.
func findVariable(fits func(address uintptr) bool) uintptr {
	middle := uintptr(unsafe.Pointer(&ownMemory))
	for distance := uintptr(0); distance < 1<<20; distance += 8 {
		for _, address := range [...]uintptr{middle + distance, middle - distance} {
			if peek(address) != 0 && fits(address) {
				return address
			}
		}
	}
	require(errors.New("the runtime's variable was not found"))
	return 0
}

func elementsOf(slice uintptr) (elements []uintptr) {
	length := peek(slice + 8)
	for i := uintptr(0); length < 100 && length <= peek(slice+16) && i < length; i++ {
		elements = append(elements, peek(peek(slice)+8*i))
	}
	return elements
}

func findGoroutines(member uintptr) uintptr {
	return findVariable(func(address uintptr) bool {
		for _, g := range elementsOf(address) {
			if g == member {
				return true
			}
		}
		return false
	})
}

// A frame's second record is the one whose link leads to the same frame.
func loopDefers(g uintptr) (loops int) {
	record := peek(g + gDefers)
	for link := record + 16; record != 0 && link < record+48; link += 8 {
		if peek(peek(link)+deferSP) == peek(record+deferSP) {
			poke(link, record)
			return 1
		}
	}
	return 0
}

//go:noinline
func holdWithDefers(lock *sync.Mutex, release chan bool) {
	lock.Lock()
	for range [2]int{} {
		defer pause()
	}
	<-release
	lock.Unlock()
}

func corrupt() {
	var err error
	ownMemory, err = os.OpenFile("/proc/self/mem", os.O_RDWR, 0)
	require(err)
	debug.SetGCPercent(-1)

	lock, release := new(sync.Mutex), make(chan bool)
	semaphore := uintptr(unsafe.Pointer(lock)) + 4
	go holdWithDefers(lock, release)
	for lock.TryLock() {
		lock.Unlock()
		pause()
	}
	hasLock := make(chan bool, 1)
	go func() {
		lock.Lock()
		hasLock <- true
		<-never
	}()
	for peek(semaphore-4)>>3 == 0 {
		pause()
	}
	pause()

	waiter := peek(findVariable(func(address uintptr) bool {
		return peek(peek(address)+waiterObject) == semaphore
	}))
	g := peek(waiter)
	all, loops := findGoroutines(g), 0
	if !hasWord("cyclic") {
		close(release)
		<-hasLock
		pause()
	}
	switch {
	case hasWord("cyclic"):
		poke(waiter+waiterNext, waiter)
		poke(waiter+waiterPrev, waiter)
		for _, each := range elementsOf(all) {
			loops += loopDefers(each)
		}
	case hasWord("huge"):
		longList = append(make([]uintptr, 0, 1<<20), elementsOf(all)...)
		for len(longList) < cap(longList) {
			longList = append(longList, g)
		}
		poke(all, uintptr(unsafe.Pointer(&longList[0])), 1<<20, 1<<20)
	case hasWord("lost"):
		poke(g+gPC, 1)
	}
	stay(truth{"endless_defers": loops})
}
