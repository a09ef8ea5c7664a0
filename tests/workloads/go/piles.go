package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"time"
)

func every(gap time.Duration, work func()) {
	for range time.Tick(gap) {
		go work()
	}
}

//go:noinline
func sendResult() {
	make(chan int) <- 1
}

//go:noinline
func awaitResult() {
	<-make(chan int)
}

//go:noinline
func produce(jobs chan int) {
	for job := 0; ; job++ {
		jobs <- job
	}
}

//go:noinline
func work(jobs chan int, length time.Duration) {
	for range jobs {
		time.Sleep(length)
	}
}

func serve(handler http.HandlerFunc) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require(err)
	go func() { require(http.Serve(listener, handler)) }()
	return listener.Addr().String()
}

// The client does not wait for its answer, so that only the server has a goroutine for it.
func ask(address string) {
	connection, err := net.Dial("tcp", address)
	require(err)
	fmt.Fprint(connection, "GET /silent HTTP/1.1\r\nHost: shop\r\n\r\n")
	time.AfterFunc(time.Hour, func() { connection.Close() })
}

// Each client is a process of its own.
func askByHTTP2(handler http.HandlerFunc) {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.StartTLS()
	for i := 0; i < 6; i++ {
		require(exec.Command("curl", "--http2", "--insecure", "--noproxy", "*", server.URL).Start())
	}
}

//go:noinline
func fetchQuote(http.ResponseWriter, *http.Request) {
	_, err := http.Get("http://127.0.0.1:" + os.Getenv("UPSTREAM_PORT") + "/silent")
	require(err)
}

//go:noinline
func streamEvents(response http.ResponseWriter, _ *http.Request) {
	response.(http.Flusher).Flush()
	<-never
}

//go:noinline
func pollLong(_ http.ResponseWriter, request *http.Request) {
	select {
	case <-never:
	case <-request.Context().Done():
	}
}

// It flushes each write from a timer, which takes turns with the request.
func proxyTo(address string) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.FlushInterval = 100 * time.Millisecond
	return serve(proxy.ServeHTTP)
}

//go:noinline
func sendOnlyResult(group *sync.WaitGroup, results chan int) {
	defer group.Done()
	results <- 1
}

func pile() {
	handlers := map[string]http.HandlerFunc{
		"requests": func(http.ResponseWriter, *http.Request) { awaitResult() },
		"upstream": fetchQuote, "long_polls": pollLong}
	switch words[0] {
	case "senders":
		go every(20*time.Millisecond, sendResult)
	case "receivers":
		go every(20*time.Millisecond, awaitResult)
	case "producers":
		jobs := make(chan int, 4)
		times(6, func() { produce(jobs) })
	case "jobs":
		jobs := make(chan int, 1)
		jobs <- 1
		go func() {
			for range jobs {
				awaitResult()
			}
		}()
	case "generator":
		go produce(make(chan int, 4))
	case "awaited":
		var group sync.WaitGroup
		group.Add(1)
		go sendOnlyResult(&group, make(chan int))
		go group.Wait()
	case "proxied":
		address := proxyTo("127.0.0.1:" + os.Getenv("UPSTREAM_PORT"))
		times(6, func() { ask(address) })
	case "http2":
		askByHTTP2(handlers["requests"])
	default:
		address := serve(handlers[words[0]])
		times(6, func() { ask(address) })
	}
	stay(truth{})
}

func idleConnections() {
	address := serve(func(http.ResponseWriter, *http.Request) {})
	for range time.Tick(50 * time.Millisecond) {
		client := http.Client{Transport: new(http.Transport)}
		response, err := client.Get("http://" + address)
		require(err)
		_, err = io.ReadAll(response.Body)
		require(err)
	}
}

// Every way of waiting for work at once. A number says how many workers there are.
func idle() {
	workers, err := strconv.Atoi(words[0])
	require(err)
	jobs := make(chan int)
	times(workers, func() { work(jobs, 0) })
	times(20, func() { <-never })
	times(20, func() {
		var group sync.WaitGroup
		group.Add(1)
		group.Wait()
	})
	times(3, func() { produce(make(chan int)) })
	times(5, func() {
		for ticker := time.NewTicker(time.Second); ; {
			select {
			case <-ticker.C:
			case <-never:
			}
		}
	})
	address := serve(streamEvents)
	times(4, func() { ask(address) })
	download := serve(func(response http.ResponseWriter, _ *http.Request) {
		response.Header().Set("Content-Length", "1000000000000")
		for page := make([]byte, 1<<16); ; {
			_, err := response.Write(page)
			require(err)
		}
	})
	// A client that has paused its download.
	go func() {
		response, err := http.Get("http://" + proxyTo(download))
		require(err)
		defer response.Body.Close()
		<-never
	}()
	if hasWord("growing") {
		go idleConnections()
		go every(20*time.Millisecond, func() { <-time.After(time.Hour) })
		go every(20*time.Millisecond, func() {
			call, cancel := context.WithTimeout(context.Background(), time.Hour)
			defer cancel()
			<-call.Done()
		})
		go every(20*time.Millisecond, func() { work(jobs, 0) })
	}
	stay(truth{})
}

// The queue is always full, and moves.
func backlog() {
	jobs := make(chan int, 4)
	times(50, func() { produce(jobs) })
	go work(jobs, 50*time.Millisecond)
	stay(truth{})
}

func init() {
	scenes["pile"], scenes["idle"], scenes["backlog"] = pile, idle, backlog
}
