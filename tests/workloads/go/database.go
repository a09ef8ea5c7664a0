package main

import (
	"database/sql"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	_ "github.com/lib/pq"
)

func connect(size int) *sql.DB {
	url, _, _ := strings.Cut(os.Getenv("DATABASE_URL"), "?")
	driver := "postgres"
	if url == "" {
		driver = "empty"
	}
	pool, err := sql.Open(driver, url+"?sslmode=disable")
	require(err)
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	return pool
}

func change(database interface {
	Exec(string, ...any) (sql.Result, error)
}, statement string) {
	_, err := database.Exec(statement)
	require(err)
}

//go:noinline
func sleepInTransaction(pool *sql.DB) {
	transaction, err := pool.Begin()
	require(err)
	time.Sleep(50 * time.Millisecond)
	require(transaction.Commit())
}

//go:noinline
func forgetRows(pool *sql.DB) {
	_, err := pool.Query("select 1")
	require(err)
}

//go:noinline
func queryWithinRows(pool *sql.DB) {
	rows, err := pool.Query("select 1")
	require(err)
	defer rows.Close()
	time.Sleep(300 * time.Millisecond)
	change(pool, "select 2")
}

//go:noinline
func charge(pool *sql.DB) {
	transaction, err := pool.Begin()
	require(err)
	change(transaction, "update accounts set balance = 1")
	_, err = http.Get("http://127.0.0.1:" + os.Getenv("UPSTREAM_PORT") + "/silent")
	require(err)
	require(transaction.Commit())
}

//go:noinline
func deposit(pool *sql.DB) {
	change(pool, "update accounts set balance = 2")
}

func repeatUntil(end time.Time, workers int, job func()) {
	var all sync.WaitGroup
	all.Add(workers)
	times(workers, func() {
		defer all.Done()
		for time.Now().Before(end) {
			job()
		}
	})
	all.Wait()
}

func database() {
	pool := connect(2)
	switch words[0] {
	case "busy":
		change(pool, "select 1")
		repeatUntil(start(), 8, func() { sleepInTransaction(pool) })
		tell(truth{"wait_seconds": pool.Stats().WaitDuration.Seconds()})
		return
	case "roomy":
		pool = connect(8)
		go repeatUntil(time.Now().Add(seconds), 8, func() { sleepInTransaction(pool) })
	case "leaked":
		forgetRows(pool)
		forgetRows(pool)
		times(5, func() { deposit(pool) })
	case "nested":
		times(2, func() { queryWithinRows(pool) })
	case "row_lock":
		pool = connect(8)
		go charge(pool)
		time.Sleep(500 * time.Millisecond)
		times(3, func() { deposit(pool) })
	}
	stay(truth{})
}

func init() {
	scenes["database"] = database
}
