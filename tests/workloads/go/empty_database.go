package main

import (
	"database/sql"
	"database/sql/driver"
	"io"
)

// A driver that needs no server, for a guest. It is its own connection, statement and result.
type empty struct{}

func (e empty) Open(string) (driver.Conn, error)          { return e, nil }
func (e empty) Prepare(string) (driver.Stmt, error)       { return e, nil }
func (e empty) Begin() (driver.Tx, error)                 { return e, nil }
func (e empty) Query([]driver.Value) (driver.Rows, error) { return e, nil }
func (empty) Exec([]driver.Value) (driver.Result, error)  { return driver.ResultNoRows, nil }
func (empty) NumInput() int                               { return 0 }
func (empty) Columns() []string                           { return nil }
func (empty) Next([]driver.Value) error                   { return io.EOF }
func (empty) Commit() error                               { return nil }
func (empty) Rollback() error                             { return nil }
func (empty) Close() error                                { return nil }

func init() {
	sql.Register("empty", empty{})
}
