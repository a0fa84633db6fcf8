using System;
using System.Runtime.CompilerServices;

namespace Passlab;

/// Throws what the .NET runtime throws when a check fails.
static class Faults
{
    static void NullReference() => throw new NullReferenceException();
    static void IndexOutOfRange() => throw new IndexOutOfRangeException();
    static void ArrayTypeMismatch() => throw new ArrayTypeMismatchException();
    static void DivideByZero() => throw new DivideByZeroException();
    static void Overflow() => throw new OverflowException();

    static void ArrayLength(long length) =>
        throw (length < 0 ? new OverflowException() : new OutOfMemoryException("Array dimensions exceeded supported range."));

    internal static void InvalidCast(Type from, Type to) =>
        throw new InvalidCastException("Unable to cast object of type '" + PerType.Describe(from) + "' to type '" + PerType.Describe(to) + "'.");

    /// The runtime names the type without its arguments, and without the types around it.
    [MethodImpl(MethodImplOptions.NoInlining)]
    internal static Exception Initialization(string type, Exception cause)
    {
        int start = 0, end = 0;
        for (; end < type.Length && type[end] != '['; end++)
            start = type[end] == '+' ? end + 1 : start;
        string name = type.InternalSubString(start, end - start);
        return new TypeInitializationException(name, "The type initializer for '" + name + "' threw an exception.", cause);
    }
}

static class Exceptions
{
    public static string GetMessageFromNativeResources(Exception.ExceptionMessageKind kind) => kind switch
    {
        Exception.ExceptionMessageKind.OutOfMemory => "Insufficient memory to continue the execution of the program.",
        Exception.ExceptionMessageKind.ThreadAbort => "Thread was being aborted.",
        _ => "Thread was interrupted from a waiting state.",
    };

    public static string get_Source(Exception exception) => exception._source;
}
