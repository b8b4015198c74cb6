package abi

import (
	"errors"
	"strings"
	"unsafe"
)

// A Cursor is an address in the arena. It reads or writes fields in order, each at its alignment.
type Cursor uint32

// Number is a type that the host lays out as Go does.
type Number interface {
	~bool | ~uint8 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~float64
}

// A List is a list as an import's parameter. It is a string only because no other Go type becomes
// a pointer and a length. The length counts elements.
type List string

func (c Cursor) pointer() unsafe.Pointer { return unsafe.Add(nil, c) }

// Align moves on to a multiple of so many bytes, as the payload of a variant may need.
func (c *Cursor) Align(bytes Cursor) *Cursor {
	*c = (*c + bytes - 1) &^ (bytes - 1)
	return c
}

func field[T Number](c *Cursor) *T {
	size := Cursor(unsafe.Sizeof(*new(T)))
	*c = (*c+size-1)&^(size-1) + size
	return (*T)((*c - size).pointer())
}

// Get reads a number. A bool also reads the tag of an option or a result.
func Get[T Number](c *Cursor) T { return *field[T](c) }

// Put writes a number or a tag.
func Put[T Number](c *Cursor, value T) { *field[T](c) = value }

// Copy takes a list of numbers out of the arena.
func Copy[T Number](start Cursor, length uint32) []T {
	return append([]T{}, unsafe.Slice((*T)(start.pointer()), length)...)
}

// View reads a list of numbers in place. It is good until the next call to the host.
func View[T Number](c *Cursor) []T {
	return unsafe.Slice((*T)(Get[Cursor](c).pointer()), Get[uint32](c))
}

// Slice reads a list of numbers.
func Slice[T Number](c *Cursor) []T { return Copy[T](Get[Cursor](c), Get[uint32](c)) }

// Text reads a string.
func Text(c *Cursor) string { return string(View[byte](c)) }

// Records reads so many records, which follow each other from start.
func Records[T any](start Cursor, length uint32, read func(*Cursor) T) []T {
	records := make([]T, length)
	for i := range records {
		records[i] = read(&start)
	}
	return records
}

// Each reads a list of records.
func Each[T any](c *Cursor, read func(*Cursor) T) []T {
	return Records(Get[Cursor](c), Get[uint32](c), read)
}

// Failure reads the tag of a result whose error is a string, and moves on to the payload, which is
// aligned to so many bytes.
func Failure(c *Cursor, alignment Cursor) error {
	failed := Get[bool](c)
	c.Align(alignment)
	if failed {
		return errors.New(Text(c))
	}
	return nil
}

// ListOf passes numbers without a copy.
func ListOf[T Number](values []T) List {
	return List(unsafe.String((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)))
}

// Encode lays out records of so many bytes each in the arena.
func Encode[T any](values []T, size int, write func(*Cursor, T)) List {
	start := Cursor(allocate(uintptr(size * len(values))))
	for i, value := range values {
		at := start + Cursor(i*size)
		write(&at, value)
	}
	return List(unsafe.String((*byte)(start.pointer()), len(values)))
}

// PutEach writes a list of records of so many bytes each.
func PutEach[T any](c *Cursor, values []T, size int, write func(*Cursor, T)) {
	list := Encode(values, size, write)
	Put(c, Cursor(uintptr(unsafe.Pointer(unsafe.StringData(string(list))))))
	Put(c, uint32(len(list)))
}

// PutSlice writes a list of numbers.
func PutSlice[T Number](c *Cursor, values []T) {
	start := Cursor(allocate(unsafe.Sizeof(*new(T)) * uintptr(len(values))))
	copy(unsafe.Slice((*T)(start.pointer()), len(values)), values)
	Put(c, start)
	Put(c, uint32(len(values)))
}

// PutText writes a string.
func PutText(c *Cursor, text string) { PutSlice(c, []byte(Valid(text))) }

// PutTexts writes a list of strings.
func PutTexts(c *Cursor, texts []string) { PutEach(c, texts, 8, PutText) }

// PutFailure writes the tag of a result whose error is a string, and that error if there is one.
func PutFailure(c *Cursor, err error) {
	Put(c, err != nil)
	if err != nil {
		PutText(c, err.Error())
	}
}

// Valid fixes a message, since the host stops a guest whose string is not UTF-8.
func Valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
