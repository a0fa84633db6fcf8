// Runs a program's entry point on stock .NET until it is warm, and reports the last run.
// Arguments: the report's path, the assembly, the seconds of warming, the limit in seconds, and the program's own.

using System;
using System.Diagnostics;
using System.IO;
using System.Reflection;
using System.Threading;

const int TimedOut = 124;
var entry = Assembly.LoadFrom(args[1]).EntryPoint;
object[] arguments = entry.GetParameters().Length == 0 ? [] : [args[4..]];
var (warming, limit) = (TimeSpan.FromSeconds(double.Parse(args[2])), TimeSpan.FromSeconds(double.Parse(args[3])));
using var watchdog = new Timer(_ => Environment.Exit(TimedOut));

(int Code, long Bytes, TimeSpan Time) Run()
{
    watchdog.Change(limit, Timeout.InfiniteTimeSpan);
    var (bytes, start) = (GC.GetAllocatedBytesForCurrentThread(), Stopwatch.GetTimestamp());
    var result = entry.Invoke(null, BindingFlags.DoNotWrapExceptions, null, arguments, null);
    var time = Stopwatch.GetElapsedTime(start);
    return (result as int? ?? Environment.ExitCode, GC.GetAllocatedBytesForCurrentThread() - bytes, time);
}

var (first, warm) = (Run(), Stopwatch.StartNew());
var last = first;
Console.SetOut(new StreamWriter(Stream.Null) { AutoFlush = true });
// The tiers of the JIT advance on a timer, so warming takes time as well as calls.
for (int runs = 0; warming > TimeSpan.Zero && (runs < 2 || warm.Elapsed < warming); runs++)
    last = Run();
File.WriteAllText(args[0], $"{last.Bytes} {last.Time.Ticks * TimeSpan.NanosecondsPerTick}");
return first.Code;
