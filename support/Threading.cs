using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Passlab;

// There is one thread, so nothing has to be atomic and no lock is ever waited for.

static class Atomics
{
    static T Swap<T>(ref T location, T value)
    {
        (value, location) = (location, value);
        return value;
    }

    public static byte Exchange(ref byte location, byte value) => Swap(ref location, value);
    public static ushort Exchange(ref ushort location, ushort value) => Swap(ref location, value);
    public static int Exchange(ref int location, int value) => Swap(ref location, value);
    public static long Exchange(ref long location, long value) => Swap(ref location, value);
    public static object Exchange(ref object location, object value) => Swap(ref location, value);
    public static int ExchangeAdd(ref int location, int value) => Swap(ref location, location + value);
    public static long ExchangeAdd(ref long location, long value) => Swap(ref location, location + value);
    public static byte CompareExchange(ref byte location, byte value, byte expected) => Swap(ref location, location == expected ? value : location);
    public static ushort CompareExchange(ref ushort location, ushort value, ushort expected) => Swap(ref location, location == expected ? value : location);
    public static int CompareExchange(ref int location, int value, int expected) => Swap(ref location, location == expected ? value : location);
    public static long CompareExchange(ref long location, long value, long expected) => Swap(ref location, location == expected ? value : location);
    public static object CompareExchange(ref object location, object value, object expected) => Swap(ref location, location == expected ? value : location);
}

static class Monitors
{
    /// The locks that are held, the latest last, once for each time that it was taken.
    static object[] held;
    static int count;

    public static void Enter(object obj)
    {
        ArgumentNullException.ThrowIfNull(obj, null);
        if (count == (held?.Length ?? 0))
            Array.Resize(ref held, 2 * count + 4);
        held[count++] = obj;
    }

    public static void Enter(object obj, ref bool lockTaken) => TryEnter(obj, 0, ref lockTaken);
    public static bool TryEnter(object obj) => TryEnter(obj, 0);
    public static void TryEnter(object obj, ref bool lockTaken) => TryEnter(obj, 0, ref lockTaken);
    public static bool IsEntered(object obj) => Find(obj) >= 0;

    public static bool TryEnter(object obj, int timeout)
    {
        Enter(obj);
        return true;
    }

    public static void TryEnter(object obj, int timeout, ref bool lockTaken)
    {
        if (lockTaken)
            Monitor.ThrowLockTakenException();
        lockTaken = TryEnter(obj, timeout);
    }

    public static void Exit(object obj)
    {
        int index = Find(obj);
        if (index < 0)
            throw new SynchronizationLockException();
        held[index] = held[--count];
        held[count] = null;
    }

    static int Find(object obj)
    {
        ArgumentNullException.ThrowIfNull(obj, null);
        int index = count - 1;
        while (index >= 0 && held[index] != obj)
            index--;
        return index;
    }
}

static class ThreadIds
{
    public static void InitializeForCurrentThread(ref Lock.ThreadId id) => id._id = Lock.ThreadId.t_threadId = 1;
}

/// Readers and writers keep a completed task, to see whether an async call is under way. No other task can be made.
static class Tasks
{
    static Task completed;

    public static Task get_CompletedTask() => completed ??= Vm.Allocate<Task>();
    public static bool get_IsCompleted(Task task) => true;
}
