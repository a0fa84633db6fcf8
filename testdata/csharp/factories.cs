// output: 7 0 0 5
// output: Widget a 2
// output: static constructor
// output: made 0
// output: Widget 3 System.String[]
// output: FormatException TargetInvocationException
// output: MissingMethodException MissingMethodException MissingMethodException MissingMethodException
// output: MemberAccessException ArgumentException ArgumentException ArgumentNullException
using System;
using Passlab;

interface IPart { }
class Widget : IPart { public int Size = 7; public string Name; public Widget() { } public Widget(string name, int size) => (Name, Size) = (name, size); }
struct Counter { public int Value; public Counter() => Value = 5; }
class Lazy { public int Value = 1; static Lazy() => Console.WriteLine("static constructor"); }
class Thrower { public Thrower() => throw new FormatException(); }
class Hidden { Hidden() { } }
abstract class Shape { }

static class Program
{
    static string Failure(Func<object> action)
    {
        try { return "made " + action(); }
        catch (Exception e) { return e.GetType().Name; }
    }

    static void Main()
    {
        int boxed = ((Counter)new ObjectFactory(typeof(Counter)).CreateInstance()).Value;
        Console.WriteLine($"{new ObjectFactory<Widget>().CreateInstance().Size} {new ObjectFactory<Counter>().CreateInstance().Value} {boxed} {Activator.CreateInstance<Counter>().Value}");
        var widget = (Widget)new ObjectFactory<IPart, string, int>(typeof(Widget)).CreateInstance("a", 2);
        Console.WriteLine($"{widget} {widget.Name} {widget.Size}");
        var uninitialized = new UninitializedObjectFactory<Lazy>();
        Console.WriteLine("made " + uninitialized.CreateInstance().Value);
        Array array = new ArrayFactory(typeof(string[])).CreateInstance(3);
        Console.WriteLine($"{new UninitializedObjectFactory(typeof(Widget)).CreateInstance()} {array.Length} {array}");
        Console.WriteLine(Failure(new ObjectFactory<Thrower>().CreateInstance) + " " + Failure(Activator.CreateInstance<Thrower>));
        Console.WriteLine(string.Join(' ', Failure(() => new ObjectFactory<Shape>()), Failure(() => new ObjectFactory<IPart>()),
            Failure(() => new ObjectFactory<Hidden>()), Failure(() => new ObjectFactory<Widget, long>())));
        Console.WriteLine(string.Join(' ', Failure(() => new UninitializedObjectFactory<Shape>()), Failure(() => new ObjectFactory<IPart>(typeof(Lazy))),
            Failure(() => new ArrayFactory(typeof(int))), Failure(() => new ObjectFactory(null))));
    }
}
