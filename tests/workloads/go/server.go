package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"sync"
	"time"
)

// A service with the usual parts: a cache behind locks, a log, a pool of workers, and a backend.
func server() {
	var (
		prices  sync.RWMutex
		counter sync.Mutex
		price   = 1
		served  int
	)
	backend := serve(func(response http.ResponseWriter, _ *http.Request) {
		time.Sleep(5 * time.Millisecond)
		fmt.Fprint(response, "in stock")
	})
	jobs := make(chan chan int)
	times(4, func() {
		for result := range jobs {
			result <- compute(100 * time.Microsecond)
		}
	})
	go every(100*time.Millisecond, func() {
		prices.Lock()
		defer prices.Unlock()
		price++
	})
	requests := log.New(io.MultiWriter(), "", log.LstdFlags)
	address := serve(func(response http.ResponseWriter, request *http.Request) {
		result := make(chan int, 1)
		jobs <- result
		stock, err := http.Get("http://" + backend)
		require(err)
		defer stock.Body.Close()
		_, err = io.Copy(response, stock.Body)
		require(err)
		prices.RLock()
		fmt.Fprintln(response, price, <-result)
		prices.RUnlock()
		counter.Lock()
		served++
		counter.Unlock()
		requests.Println(request.URL)
	})
	fmt.Println("ready http://" + address)
	time.Sleep(seconds)
}

func init() {
	scenes["server"] = server
}
