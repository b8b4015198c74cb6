// Package guest is for writing Kubernetes descheduler and scheduler plugins that run in kubetrial.
//
// A plugin is a type with the methods of one or more extension points, such as [DeschedulePlugin]
// or [FilterPlugin]. Its main package calls [Register] in init, and `kubetrial build` makes the
// component.
//
// [Pod] and [Node] are ids whose accessors read cached columns, and [Handle] has the queries. The
// maps and slices that accessors return are shared between all pods or nodes with that value, so
// copy one before changing it. Nothing here is safe to use from several goroutines at once.
package guest
