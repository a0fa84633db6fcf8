// exit: 134
// output: System.DivideByZeroException: Attempted to divide by zero.
// output: System.OverflowException: Arithmetic operation resulted in an overflow.
// output: System.OverflowException: Arithmetic operation resulted in an overflow.
// output: System.NullReferenceException: Object reference not set to an instance of an object.
// output: System.IndexOutOfRangeException: Index was outside the bounds of the array.
// output: System.OverflowException: Arithmetic operation resulted in an overflow.
// output: System.InvalidCastException: Unable to cast object of type 'System.String' to type 'System.Int32'.
// output: System.ArrayTypeMismatchException: Attempted to access an element as a type incompatible with the array.
// output: System.TypeInitializationException: The type initializer for 'Broken' threw an exception. no
// output: System.TypeInitializationException: The type initializer for 'Broken' threw an exception. no
// output: System.MissingMethodException: Cannot dynamically create an instance of type 'Shape'. Reason: Cannot create an abstract class.
// output: System.MissingMethodException: Cannot dynamically create an instance of type 'NeedsArgument'. Reason: No parameterless constructor defined.
// output: System.MissingMethodException: Cannot dynamically create an instance of type 'System.IDisposable'. Reason: Cannot create an instance of an interface.
// output: System.MemberAccessException: Cannot create an abstract class.
// output: declines
// output: accepts
// output: finally
// output: System.ArgumentException: first
// output: after the end
using System;

class Broken { public static int Value = Fail(); static int Fail() => throw new FormatException("no"); static Broken() { } }
abstract class Shape { }
class NeedsArgument(int size) { }

static class Program
{
    static int zero = 0;

    static void Try(Action action)
    {
        try { action(); }
        catch (Exception e) { Console.WriteLine(e.GetType() + ": " + e.Message + " " + e.InnerException?.Message); }
    }

    static bool Note(string text, bool answer)
    {
        Console.WriteLine(text);
        return answer;
    }

    static void Main()
    {
        Try(() => _ = 1 / zero);
        Try(() => _ = checked(int.MaxValue + (zero + 1)));
        Try(() => _ = int.MinValue / (zero - 1));
        Try(() => _ = ((string)null).Length);
        Try(() => _ = (new int[2])[zero - 1]);
        Try(() => _ = new int[zero - 1]);
        Try(() => _ = (int)(object)"text");
        Try(() => ((object[])new string[1])[0] = 1);
        Try(() => _ = Broken.Value);
        Try(() => _ = Broken.Value);
        Try(() => Activator.CreateInstance<Shape>());
        Try(() => Activator.CreateInstance(typeof(NeedsArgument)));
        Try(() => Activator.CreateInstance(typeof(IDisposable)));
        Try(() => System.Runtime.CompilerServices.RuntimeHelpers.GetUninitializedObject(typeof(Shape)));
        Try(() =>
        {
            try
            {
                try { throw new ArgumentException("first"); }
                finally { Console.WriteLine("finally"); }
            }
            catch (Exception) when (Note("declines", false)) { }
            catch (Exception) when (1 / zero > 0) { }
            catch (ArgumentException) when (Note("accepts", true)) { throw; }
        });
        try { throw new InvalidOperationException("nobody catches this"); }
        finally { Console.WriteLine("after the end"); }
    }
}
