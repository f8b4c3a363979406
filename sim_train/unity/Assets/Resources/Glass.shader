Shader "Turtleseek/Glass"
{
    Properties
    {
        _MainTex ("Texture", 2D) = "white" {}
        _Color ("Share of the sun, and opacity", Color) = (1, 1, 1, 1)
    }
    SubShader
    {
        Tags { "Queue" = "Transparent" "RenderType" = "Transparent" }

        CGPROGRAM
        #pragma surface surf Lambert noambient alpha:fade
        #pragma target 3.0

        sampler2D _MainTex;
        float4 _Color;

        struct Input
        {
            float2 uv_MainTex;
            float4 color : COLOR;  // the fill light
        };

        void surf(Input IN, inout SurfaceOutput o)
        {
            float3 paint = tex2D(_MainTex, IN.uv_MainTex).rgb;
            o.Albedo = paint * _Color.rgb;
            o.Emission = paint * IN.color.rgb;
            o.Alpha = _Color.a;
        }
        ENDCG
    }
}
