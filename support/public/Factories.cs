using System;
using System.Runtime.CompilerServices;

// What programs can use of passlab's own. It is an assembly apart, since it is compiled against the reference
// assemblies, as programs are. A factory does all its checks when it is made, and runs the static constructor then.
// It keeps an allocator and a constructor that were compiled for its type, so an instance takes two calls.
// Unlike Activator, it lets a constructor's exception through as it is.
namespace Passlab;

/// Makes instances of T, or of a type that converts to T, with its public constructor without parameters.
/// For a value type it gives the default value, and calls no constructor.
public unsafe class ObjectFactory<T> : Factory<T>
{
    readonly delegate*<object, void> construct;

    public ObjectFactory() : this(typeof(T)) { }

    public ObjectFactory(Type type) : base(type, FindConstructor(type, out nint constructor))
    {
        construct = (delegate*<object, void>)constructor;
    }

    static nint FindConstructor(Type type, out nint constructor)
    {
        ArgumentNullException.ThrowIfNull(type);
        constructor = type.IsValueType ? (nint)(delegate*<object, void>)&DoNothing : Compiled.ConstructorOf<Action>(type);
        return type.IsValueType && Nullable.GetUnderlyingType(type) is not null ? (nint)(delegate*<object>)&Null : Compiled.AllocatorOf(type);
    }

    static void DoNothing(object instance) { }
    static object Null() => null;

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public T CreateInstance()
    {
        if (typeof(T).IsValueType)
            return default;
        object instance = allocate();
        construct(instance);
        return Typed(instance);
    }
}

public sealed class ObjectFactory(Type type) : ObjectFactory<object>(type);

/// Makes instances with the public constructor that has exactly these parameters. A value is made in a box.
public sealed unsafe class ObjectFactory<T, TFirst>(Type type) : ConstructingFactory<T, Action<TFirst>>(type)
{
    public ObjectFactory() : this(typeof(T)) { }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public T CreateInstance(TFirst first)
    {
        object instance = allocate();
        ((delegate*<object, TFirst, void>)constructor)(instance, first);
        return Typed(instance);
    }
}

public sealed unsafe class ObjectFactory<T, TFirst, TSecond>(Type type) : ConstructingFactory<T, Action<TFirst, TSecond>>(type)
{
    public ObjectFactory() : this(typeof(T)) { }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public T CreateInstance(TFirst first, TSecond second)
    {
        object instance = allocate();
        ((delegate*<object, TFirst, TSecond, void>)constructor)(instance, first, second);
        return Typed(instance);
    }
}

public sealed unsafe class ObjectFactory<T, TFirst, TSecond, TThird>(Type type) : ConstructingFactory<T, Action<TFirst, TSecond, TThird>>(type)
{
    public ObjectFactory() : this(typeof(T)) { }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public T CreateInstance(TFirst first, TSecond second, TThird third)
    {
        object instance = allocate();
        ((delegate*<object, TFirst, TSecond, TThird, void>)constructor)(instance, first, second, third);
        return Typed(instance);
    }
}

/// Makes zeroed instances, on which no constructor has run, as RuntimeHelpers.GetUninitializedObject does.
public unsafe class UninitializedObjectFactory<T>(Type type) : Factory<T>(type, Compiled.AllocatorOf(type))
{
    public UninitializedObjectFactory() : this(typeof(T)) { }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public T CreateInstance() => typeof(T).IsValueType ? default : Typed(allocate());
}

public sealed class UninitializedObjectFactory(Type type) : UninitializedObjectFactory<object>(type);

/// Makes arrays of one dimension, given the type of the array.
public sealed unsafe class ArrayFactory(Type arrayType)
{
    readonly delegate*<int, Array> allocate = (delegate*<int, Array>)Compiled.ArrayAllocatorOf(arrayType);

    public Type Type => arrayType;

    public Array CreateInstance(int length) => allocate(length);
}

/// What the factories of objects share.
public abstract unsafe class Factory<T>
{
    private protected readonly delegate*<object> allocate;

    private protected Factory(Type type, nint allocator)
    {
        if (!typeof(T).IsAssignableFrom(type) || typeof(T).IsValueType && type != typeof(T))
            throw new ArgumentException("A " + type + " is not a " + typeof(T) + ".", nameof(type));
        Type = type;
        allocate = (delegate*<object>)allocator;
    }

    public Type Type { get; }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    private protected static T Typed(object instance) => typeof(T).IsValueType ? (T)instance : Unsafe.As<object, T>(ref instance);
}

public abstract class ConstructingFactory<T, TSignature> : Factory<T>
{
    private protected readonly nint constructor;

    private protected ConstructingFactory(Type type) : this(type, Compiled.ConstructorOf<TSignature>(type)) { }

    ConstructingFactory(Type type, nint constructor) : base(type, Compiled.AllocatorOf(type)) => this.constructor = constructor;
}

/// The addresses of code that passlab compiles for a type. `Passlab.Activation` has the substitutes.
static class Compiled
{
    static Exception Unsupported() => new PlatformNotSupportedException("Factories need passlab.");

    public static nint AllocatorOf(Type type) => throw Unsupported();
    public static nint ArrayAllocatorOf(Type type) => throw Unsupported();
    /// The parameters are those of the Action.
    public static nint ConstructorOf<TSignature>(Type type) => throw Unsupported();
}
