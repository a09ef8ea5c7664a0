// The Go workloads. They follow the protocol in ../workload.h, and the first word picks one.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

type truth map[string]any

var (
	scenes  = map[string]func(){}
	words   []string
	seconds time.Duration
	never   = make(chan struct{})
)

func hasWord(word string) bool {
	for _, given := range words {
		if given == word {
			return true
		}
	}
	return false
}

func require(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func tell(facts truth) {
	require(json.NewEncoder(os.Stdout).Encode(facts))
}

// start prints the ready line, waits at the gate if there is one, and returns when the run ends.
func start() time.Time {
	gate := make(chan os.Signal, 1)
	signal.Notify(gate, syscall.SIGUSR1)
	fmt.Println("ready", os.Getpid())
	if os.Getenv("WORKLOAD_GATED") != "" {
		<-gate
	}
	return time.Now().Add(seconds)
}

// stay lets the goroutines block, tells the truth, and returns when time is up.
func stay(facts truth) {
	time.Sleep(200 * time.Millisecond)
	fmt.Println("ready", os.Getpid())
	tell(facts)
	time.Sleep(seconds)
}

func times(count int, work func()) {
	for i := 0; i < count; i++ {
		go work()
	}
}

func pause() {
	time.Sleep(20 * time.Millisecond)
}

//go:noinline
func compute(duration time.Duration) (sum int) {
	for end := time.Now().Add(duration); time.Now().Before(end); {
		for i := 0; i < 20000; i++ {
			sum += i ^ sum>>3
		}
	}
	return sum
}

func main() {
	last := len(os.Args) - 1
	length, err := strconv.ParseFloat(os.Args[last], 64)
	if err != nil || last < 2 || scenes[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "Usage: scenes SCENE [WORD...] SECONDS")
		os.Exit(2)
	}
	words, seconds = os.Args[2:last], time.Duration(length*float64(time.Second))
	scenes[os.Args[1]]()
}
